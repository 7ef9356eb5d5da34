/* syscall_names.h: the system calls of the CPU that we were built for. */
#ifndef PI_SYS_SYSCALL_NAMES_H
#define PI_SYS_SYSCALL_NAMES_H

#include <stdint.h>

/* "" for one that is newer than the kernel headers of the build. */
const char *pi_syscall_name(uint32_t number);

#endif
