#include "record/sources/jvm/remote_call.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>

#include "base/clock.h"
#include "sys/task.h"

#define NAP_NS (20 * PI_US)

/* Polls, since another thread of ours waits for all children. Returns false if the thread has
 * ended. */
static bool await_stop(pid_t tid, siginfo_t *stop)
{
	struct timespec nap = pi_timespec(NAP_NS);
	struct pi_task_status status;

	while (ptrace(PTRACE_GETSIGINFO, tid, 0, stop) < 0) {
		if (!pi_task_status(tid, tid, &status) || strchr("ZX", status.state))
			return false;
		nanosleep(&nap, NULL);
	}
	return true;
}

int pi_remote_call(struct pi_memory *memory, const struct pi_remote_call *call)
{
	siginfo_t stop;

	if (ptrace(PTRACE_SEIZE, call->tid, 0, 0) < 0 ||
	    ptrace(PTRACE_INTERRUPT, call->tid, 0, 0) < 0)
		return -errno;
	if (!await_stop(call->tid, &stop))
		return -ESRCH;

	/* A signal may have come first, and must still be delivered. */
	bool has_signal = stop.si_code >> 8 != PTRACE_EVENT_STOP;
	int rc =
		has_signal || stop.si_signo != SIGTRAP ? -EAGAIN : pi_remote_redirect(memory, call);
	ptrace(PTRACE_DETACH, call->tid, 0, has_signal ? (long)stop.si_signo : 0L);
	return rc;
}
