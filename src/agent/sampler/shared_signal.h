/* shared_signal.h: shares a signal that the user has chosen with the program. Our handler stays
 * installed and the signal unblocked, while the program sees the action and the mask that it set
 * itself. Until the handler is installed, all of this does nothing or passes the call on. */
#ifndef PI_AGENT_SAMPLER_SHARED_SIGNAL_H
#define PI_AGENT_SAMPLER_SHARED_SIGNAL_H

#include "agent/sampler/raw_signals.h"

bool pi_shared_signal_install(int number, pi_signal_handler *handler);
bool pi_shared_signal_is_handled(void);
void pi_shared_signal_uninstall(void);

/* 0 while no handler is installed. */
int pi_shared_signal(void);

/* False in a child of vfork(), whose actions are its own. */
bool pi_signal_is_shared(int number);

/* From the handler, for a signal that is not ours. */
void pi_shared_signal_pass_on(int number, siginfo_t *info, ucontext_t *context);

/* Unblocks the signal in a thread that may have inherited it blocked. */
void pi_shared_signal_enter_thread(void);

/* Between these the mask is what the program believes it to be, for a new thread to inherit. */
void pi_shared_signal_pause_pretence(void);
void pi_shared_signal_resume_pretence(void);

void pi_shared_signal_before_exec(void);
void pi_shared_signal_after_exec(void);
void pi_shared_signal_after_fork(void);

/* In place of sigaction(), and of sigprocmask() or pthread_sigmask(), which is `change`. */
int pi_shared_signal_change_action(int number, const struct sigaction *action,
				   struct sigaction *before);
int pi_shared_signal_change_mask(__typeof__(sigprocmask) *change, int how, const sigset_t *set,
				 sigset_t *before);

/* Set by whoever has timers in each thread: the calling thread must raise the signal no more. */
extern void (*pi_shared_signal_on_give_up)(void);

#endif
