#include "base/thread.h"

#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#define SHORTEST_SLICE_NS 100000
#define PRECEDENCE 10

/* As the kernel has it; older versions of glibc do not. */
struct scheduling {
	uint32_t size, policy;
	uint64_t flags;
	int32_t nice;
	uint32_t priority;
	uint64_t slice_ns, deadline_ns, period_ns;
};

void pi_thread_take_precedence(void)
{
	pi_thread_wake_promptly();
	/* Only with CAP_SYS_NICE or a limit that permits it. The value is each thread's own. */
	if (prctl(PR_GET_SECCOMP) == 0)
		setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) - PRECEDENCE);
}

void pi_thread_wake_promptly(void)
{
	struct scheduling own = { 0 };

	/* A seccomp filter may kill for these calls. */
	if (prctl(PR_GET_SECCOMP) != 0)
		return;
	/* Slack would let other threads' timers choose the moment. */
	prctl(PR_SET_TIMERSLACK, 1L);
	/* From Linux 6.12 on, a short slice runs sooner, and gets no more time for that. */
	if (syscall(SYS_sched_getattr, 0, &own, sizeof(own), 0) == 0 && own.policy == SCHED_OTHER) {
		own.slice_ns = SHORTEST_SLICE_NS;
		syscall(SYS_sched_setattr, 0, &own, 0);
	}
}

int pi_thread_start(struct pi_thread_handle *thread, const char *name, void *(*run)(void *),
		    void *context, struct pi_err *err)
{
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	int error = pthread_create(&thread->id, NULL, run, context);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	thread->runs = error == 0;
	if (error)
		return pi_fail(err, error, "cannot start a thread: %s", strerror(error));
	pthread_setname_np(thread->id, name);
	return 0;
}

void pi_thread_join(struct pi_thread_handle *thread)
{
	if (thread->runs)
		pthread_join(thread->id, NULL);
	thread->runs = false;
}
