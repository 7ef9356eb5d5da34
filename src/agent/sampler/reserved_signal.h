/*
 * reserved_signal.h: samples by a signal that no program uses, because glibc reserves it.
 *
 * Through libc, a program can neither handle, ignore, block nor wait for signals 32 and 33, and
 * runtimes that go past libc, such as Go's, leave them alone. They are real-time signals, so ours
 * never merges with another. glibc sets its handler for 33 once, with the first new thread, and
 * raises it for setuid() and the like. We stand in front of that handler. Until it is there we take
 * 32, which serves only to cancel threads. Async-signal-safe.
 */
#ifndef PI_AGENT_SAMPLER_RESERVED_SIGNAL_H
#define PI_AGENT_SAMPLER_RESERVED_SIGNAL_H

#include "agent/sampler/raw_signals.h"

#define PI_SIGCANCEL 32
#define PI_SIGSETXID 33
#define PI_RESERVED_SIGNALS (pi_signal_bit(PI_SIGCANCEL) | pi_signal_bit(PI_SIGSETXID))

static inline bool pi_signal_is_reserved(int number)
{
	return number == PI_SIGCANCEL || number == PI_SIGSETXID;
}

bool pi_reserved_signal_install(pi_signal_handler *handler);

/* Only where glibc's handler was there first, as it is in a process that has threads. */
void pi_reserved_signal_uninstall(void);

/* The signal for a new timer. 0 while no handler is installed. */
int pi_reserved_signal(void);

/* Our action with another handler, which then runs on the signal stack with all signals blocked. */
struct sigaction pi_reserved_signal_action(pi_signal_handler *handler);

/* True until the following has been called. A timer from that time must then be made anew. */
bool pi_reserved_signal_may_move(void);

/* Call when a thread has been created. */
void pi_reserved_signal_settle(void);

/* From the handler, for a signal that is not ours. */
void pi_reserved_signal_pass_on(int number, siginfo_t *info, ucontext_t *context);

/* In place of rt_sigaction. False if we do not stand in front of that signal. */
bool pi_reserved_signal_swap(int number, const struct sigaction *action, struct sigaction *before);

void pi_reserved_signal_before_exec(void);
void pi_reserved_signal_after_exec(void);
void pi_reserved_signal_after_fork(void);

#endif
