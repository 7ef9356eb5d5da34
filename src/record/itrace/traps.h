/* traps.h: the SIGTRAPs that stepping causes, which a thread must never get. Async-signal-safe. */
#ifndef PI_RECORD_ITRACE_TRAPS_H
#define PI_RECORD_ITRACE_TRAPS_H

#include <signal.h>
#include <stdbool.h>

#define PI_SYSCALL_STOP (SIGTRAP | 0x80)

static inline bool pi_trap_is_ours(const siginfo_t *info)
{
	return info->si_signo == SIGTRAP && info->si_code > 0 && info->si_code != SI_KERNEL;
}

/* An interruption is reported before a trap that is due, which must not outlast us. */
bool pi_trap_is_pending(pid_t tid);

/* Blocks or unblocks SIGTRAP in a stopped thread. True if that changed its mask. */
bool pi_trap_set_blocked(pid_t tid, bool blocked);

/* Detaches from a thread in any state, with nothing left that would trap. */
void pi_trap_abandon(pid_t tid, bool blocked);

#endif
