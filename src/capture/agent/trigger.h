/*
 * trigger.h: what interrupts the calling thread: a CPU timer for each source.
 *
 * It raises its signal only on the way back to user mode, so no system call of the
 * program ever sees it. Async-signal-safe, and errno is left alone.
 */
#ifndef PI_AGENT_TRIGGER_H
#define PI_AGENT_TRIGGER_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

void pi_triggers_start(void);
void pi_triggers_stop(void);

/* For the child of a fork, where they are gone already. */
void pi_triggers_forget(void);

/* The index of the source that raised this signal, or -1 if it is the program's. */
int pi_trigger_of(const siginfo_t *info);

/* False for a signal that was on its way when the trigger stopped. */
bool pi_trigger_is_on(int source);

/* Counts a signal, and gives the number of intervals that it stands for. That may be 0. */
uint32_t pi_trigger_fired(int source, const siginfo_t *info);

#endif
