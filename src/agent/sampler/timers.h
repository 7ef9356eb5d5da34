/* timers.h: CPU timers that one thread keeps for all the others, where we cannot be there when a
 * thread starts. Such a timer fires only on a thread that runs, so no system call is cut short. */
#ifndef PI_AGENT_SAMPLER_TIMERS_H
#define PI_AGENT_SAMPLER_TIMERS_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* False if /proc is missing, or is that of another PID namespace. */
bool pi_timers_can_list_threads(void);

/* Makes timers for the threads that are new, and deletes those of the threads that have ended. */
void pi_timers_update(void);

void pi_timers_close(void);

/* A timer on a thread's CPU clock, not yet set, that signals that thread; or -1. */
int pi_timer_create(pid_t tid, size_t source);

/* The index of the source that raised this signal, or -1. Async-signal-safe. */
int pi_timer_of(const siginfo_t *info);

/* The number of intervals that the signal stands for. That may be 0. Async-signal-safe. */
uint32_t pi_timer_weight(int source, const siginfo_t *info);

#endif
