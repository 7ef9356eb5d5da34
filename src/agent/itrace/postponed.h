/* postponed.h: real-time signals that came at a bad moment. They must arrive in the order that they
 * were sent, but one that is sent again goes to the back. So we keep it, send a stand-in, and hand
 * the oldest that we keep to each handler. Async-signal-safe. */
#ifndef PI_AGENT_ITRACE_POSTPONED_H
#define PI_AGENT_ITRACE_POSTPONED_H

#include "agent/itrace/thread.h"

void pi_signal_self(int number, const siginfo_t *info);

/* Has any signal, which is blocked, come again. */
void pi_postpone(struct pi_translated_thread *thread, const siginfo_t *info);

/* Replaces a signal that is about to be handled with the oldest postponed one. */
void pi_dequeue_postponed(struct pi_translated_thread *thread, siginfo_t *info);

/* Gives all back to the kernel. Every signal is blocked. */
void pi_return_postponed(struct pi_translated_thread *thread);

#endif
