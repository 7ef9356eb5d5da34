/*
 * signals.h: shares the sampling signal with the program. Our handler stays installed and the
 * signal unblocked, while the program sees the action and the mask that it set itself.
 */
#ifndef PI_AGENT_SIGNALS_H
#define PI_AGENT_SIGNALS_H

#include <signal.h>
#include <stdbool.h>

bool pi_signals_install(void);

/* Where our wrappers are not in place, the program can take the signal away from us. */
bool pi_signals_are_handled(void);

/* Gives the signal back to the program, once nothing of ours raises it any more. */
void pi_signals_uninstall(void);

/* Unblocks the signal in a thread that may have inherited it blocked. */
void pi_signals_enter_thread(void);

/* Between these the mask is what the program believes it to be, for a new thread to inherit. */
void pi_signals_pause_pretence(void);
void pi_signals_resume_pretence(void);

/* Around exec, which hands the mask and an ignored signal on to the next program. */
void pi_signals_before_exec(void);
void pi_signals_after_exec(void);

void pi_signals_after_fork(void);

bool pi_signal_is_ours(int number);

/* In place of sigaction(), and of sigprocmask() or pthread_sigmask(), which is `change`. */
int pi_signals_change_action(int number, const struct sigaction *action, struct sigaction *before);
int pi_signals_change_mask(__typeof__(sigprocmask) *change, int how, const sigset_t *set,
			   sigset_t *before);

#endif
