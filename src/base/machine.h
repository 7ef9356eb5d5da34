/* machine.h: the number by which ELF files and the kernel know the CPU that we are built for. */
#ifndef PI_BASE_MACHINE_H
#define PI_BASE_MACHINE_H

#include <elf.h>

/* A test sets it, to unwind the samples of the other CPU. */
#if defined(PI_MACHINE)
#elif defined(__x86_64__)
#define PI_MACHINE EM_X86_64
#elif defined(__aarch64__)
#define PI_MACHINE EM_AARCH64
#else
#error "pinspect builds for x86-64 and aarch64"
#endif

#endif
