/* seccomp.h: the seccomp filters that are in place, and whether our own kill for a call. */
#ifndef PI_SYS_SECCOMP_H
#define PI_SYS_SECCOMP_H

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/util.h"

/* Before Linux 5.9, /proc tells only that there is a filter. */
#define PI_FILTERS_UNCOUNTED LONG_MAX

/* Whose system calls to try. */
enum pi_caller {
	PI_CALLER_PERF_EVENT = 1,
	PI_CALLER_PRELOADED = 2, /* the agent */
	PI_CALLER_ATTACHED = 4,	 /* the agent, and the JVM's listener before it */
	PI_CALLER_WRITER = 8,	 /* the recorder, to set a JVM's flag */
	PI_CALLER_TRACER = 16,	 /* the recorder, to make a JVM load the agent */
};

/* How many filters a thread has. One that has ended has none. */
long pi_seccomp_filters_of(pid_t pid, pid_t tid);

/* Of one of our descendants: whether it has added no filter to those that we have. */
bool pi_seccomp_is_as_ours(pid_t pid, pid_t tid);

/* Fails with -EPERM if our own filters kill for one of the calls. If there are any, it forks. */
PI_MUST_CHECK int pi_seccomp_try(enum pi_caller caller, struct pi_err *err);

/* 1 if they let us live after this call, 0 if not, or -errno if no child could try it. It runs no
 * fork handler, so it serves in any program. */
int pi_seccomp_spares(long number, long first);

#endif
