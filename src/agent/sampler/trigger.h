/*
 * trigger.h: what interrupts the calling thread: a CPU timer for each source.
 *
 * It raises its signal only on the way back to user mode, so no system call of the
 * program ever sees it. Async-signal-safe, and errno is left alone.
 */
#ifndef PI_AGENT_SAMPLER_TRIGGER_H
#define PI_AGENT_SAMPLER_TRIGGER_H

#include <signal.h>
#include <stdbool.h>
#include <ucontext.h>

/* Starts them in a thread that has room for our signal. In others, starting does nothing. */
void pi_triggers_enter_thread(bool is_new);

void pi_triggers_start(void);
void pi_triggers_stop(void);

/* If ticks have been missing the thread, its last sample stands for that time too. */
void pi_triggers_catch_up(void);

/* For the child of a fork, where they are gone already. */
void pi_triggers_forget(void);

/* No signal comes during the thread's next few microseconds. */
void pi_triggers_postpone(void);

/* The body of the signal handler. False if the signal is not ours. */
bool pi_triggers_take(const siginfo_t *info, const ucontext_t *context);

#endif
