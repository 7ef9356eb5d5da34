/* libc.h: the functions that ours stand in front of. */
#ifndef PI_AGENT_SAMPLER_LIBC_H
#define PI_AGENT_SAMPLER_LIBC_H

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <threads.h>
#include <unistd.h>

/* What longjmp() compiles to with _FORTIFY_SOURCE. */
void __longjmp_chk(struct __jmp_buf_tag to[1], int value);

#define PI_WRAPPED_FUNCTIONS(X) \
	X(pthread_create)       \
	X(thrd_create)          \
	X(pthread_setname_np)   \
	X(sigaction)            \
	X(signal)               \
	X(sysv_signal)          \
	X(sigaltstack)          \
	X(longjmp)              \
	X(_longjmp)             \
	X(siglongjmp)           \
	X(__longjmp_chk)        \
	X(clock_gettime)        \
	X(gettimeofday)         \
	X(mprotect)             \
	X(mlockall)             \
	X(sigprocmask)          \
	X(pthread_sigmask)      \
	X(execve)               \
	X(execvpe)              \
	X(posix_spawn)          \
	X(posix_spawnp)         \
	X(_exit)                \
	X(dlclose)              \
	X(prctl)                \
	X(syscall)

struct pi_libc {
#define X(name) __typeof__(name) *name;
	PI_WRAPPED_FUNCTIONS(X)
#undef X
};

/* Async-signal-safe after the first call, which the library's constructor makes. */
const struct pi_libc *pi_libc(void);

/* Whether that first call is over. Until glibc 2.34 it allocates, so the wrappers that an allocator
 * calls while it starts, with its lock held, go straight to the kernel until then. */
bool pi_libc_is_found(void);

/* What pi_syscall() gave, as libc would give it. */
static inline long pi_libc_result(long result)
{
	if (result >= 0 || result < -4095)
		return result;
	errno = (int)-result;
	return -1;
}

#endif
