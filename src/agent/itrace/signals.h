/* signals.h: stands between the kernel and the program's handlers, so that a handler finds the
 * program's own state in its context, and is traced like any other code. */
#ifndef PI_AGENT_ITRACE_SIGNALS_H
#define PI_AGENT_ITRACE_SIGNALS_H

#include <ucontext.h>

#include "agent/itrace/thread.h"

static inline uint64_t pi_signal_bit(int number)
{
	return UINT64_C(1) << (number - 1);
}

/* Call these two under the translator's lock. */
void pi_signals_take_over(void);
void pi_signals_give_back(void);

/* For a thread that may have been adopted in the middle of a handler. */
void pi_signals_find_stack(struct pi_translated_thread *thread, uint64_t sp);

/* The program's rt_sigaction. */
long pi_signals_change(long number, const void *action, void *before, uint64_t mask_size);

/* For pi_signal_entry: gives the address to go on at. */
const void *pi_signal_route(int number, siginfo_t *info, ucontext_t *context);

#endif
