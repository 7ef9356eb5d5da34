/* signals.h: the signal that the timers raise. It is one of glibc's (reserved_signal.h), unless the
 * user has chosen one, which is then shared with the program (shared_signal.h). */
#ifndef PI_AGENT_SAMPLER_SIGNALS_H
#define PI_AGENT_SAMPLER_SIGNALS_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

/* The body of the handler. False if the signal is not ours. */
typedef bool pi_signal_taker(const siginfo_t *info, const ucontext_t *context);

bool pi_signals_install(pi_signal_taker *take);

/* The signal for a new timer. 0 while no handler is installed. */
int pi_signals_number(void);

/* All that our timers may raise, as a mask of the kernel's. */
uint64_t pi_signals_mask(void);

/* Where our wrappers are not in place, the program can take the signal away from us. */
bool pi_signals_are_handled(void);

/* Returns the signal back, once nothing of ours raises it any more. */
void pi_signals_uninstall(void);

/* Around exec, which hands the mask and an ignored signal on to the next program. */
void pi_signals_before_exec(void);
void pi_signals_after_exec(void);

#endif
