/* identity.h: tells a process from an earlier or later one with the same pid. */
#ifndef PI_SYS_IDENTITY_H
#define PI_SYS_IDENTITY_H

#include <stdint.h>
#include <sys/types.h>

/* A number of 56 bits that is the same in every PID namespace. It is 0 if the process has ended,
 * and for the id of a thread other than the first. `parent` may be NULL. */
uint64_t pi_identity_of(pid_t pid, pid_t *parent);

#endif
