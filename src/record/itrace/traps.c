#include "record/itrace/traps.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "record/itrace/tracee.h"

#define TRAP_BIT (UINT64_C(1) << (SIGTRAP - 1))

/* Each wait ends at the tracer's next tick. A thread that waits for a device may never stop. */
#define MOST_WAITS 1000

bool pi_trap_is_pending(pid_t tid)
{
	struct __ptrace_peeksiginfo_args range = { .nr = 1 };
	siginfo_t info;

	for (; ptrace(PTRACE_PEEKSIGINFO, tid, &range, &info) == 1; range.off++)
		if (pi_trap_is_ours(&info))
			return true;
	return false;
}

bool pi_trap_set_blocked(pid_t tid, bool blocked)
{
	uint64_t mask;

	if (ptrace(PTRACE_GETSIGMASK, tid, sizeof(mask), &mask) < 0 ||
	    !(mask & TRAP_BIT) == !blocked)
		return false;
	mask ^= TRAP_BIT;
	return ptrace(PTRACE_SETSIGMASK, tid, sizeof(mask), &mask) == 0;
}

/* Returns the signal that it has stopped for, 0 if that is none of its own, or -1. */
static int stop(pid_t tid)
{
	siginfo_t info;

	/* Do not interrupt again while a trap is due: each interruption would come before it. */
	if (ptrace(PTRACE_INTERRUPT, tid, 0, 0) < 0)
		return -1;
	for (int i = 0; i < MOST_WAITS; i++) {
		if (ptrace(PTRACE_GETSIGINFO, tid, 0, &info) < 0) {
			/* A thread that has ended is left to its parent, which wants the status. */
			if (waitid(P_PID, (id_t)tid, &info, WSTOPPED | __WALL) < 0 &&
			    errno != EINTR)
				break;
			continue;
		}

		int signal = pi_trap_is_ours(&info) ? 0 : info.si_signo;
		/* A detach would interrupt a call about to begin, and we could not hide it. */
		if (info.si_signo == SIGTRAP && info.si_code == PI_SYSCALL_STOP)
			ptrace(PTRACE_INTERRUPT, tid, 0, 0);
		else if (!pi_trap_is_pending(tid))
			return signal;
		ptrace(PTRACE_CONT, tid, 0, (long)signal);
	}
	return -1;
}

void pi_trap_abandon(pid_t tid, bool blocked)
{
	struct pi_tracee_state state;
	int signal = stop(tid);

	if (signal < 0)
		return;
	pi_tracee_read(tid, &state);
	pi_tracee_hide_interruption(tid);
	if (blocked)
		pi_trap_set_blocked(tid, true);
	pi_tracee_set_breakpoint(tid, 0);
	ptrace(PTRACE_DETACH, tid, 0, (long)signal);
}
