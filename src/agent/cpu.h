/* cpu.h: picks the CPU's part of the agent. */
#ifndef PI_AGENT_CPU_H
#define PI_AGENT_CPU_H

#include <sys/syscall.h>
#include <sys/types.h>

#if defined(__x86_64__)
#include "agent/cpu_x86_64.h"
#else
#include "agent/cpu_aarch64.h"
#endif

/* A system call that gives -errno and goes through nobody's wrapper, ours included. */
#define pi_syscall(...) PI_SYSCALL_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define PI_SYSCALL_PADDED(number, a, b, c, d, e, f, ...) \
	pi_cpu_syscall(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

/* read(), past every wrapper and without errno. */
static inline ssize_t pi_raw_read(int fd, void *to, size_t size)
{
	return pi_syscall(SYS_read, fd, to, size);
}

#endif
