/*
 * off_tick.h: samples between the kernel's ticks, for a thread that may keep step with them.
 *
 * CPU timers fire on ticks only, so a loop that paces itself by the clock is always met at the same
 * point. For a thread that keeps reading the clock and never waits, a high-resolution timer delays
 * each sample by a random part of a tick. That timer would cut a system call short. So while it
 * runs, the kernel's syscall user dispatch (Linux 5.11, x86-64) raises SIGSYS in place of a call,
 * and we stop the timer before we let the call go ahead. Async-signal-safe.
 */
#ifndef PI_AGENT_SAMPLER_OFF_TICK_H
#define PI_AGENT_SAMPLER_OFF_TICK_H

#include "agent/sampler/raw_signals.h"

/* Set by the wrappers of the clocks. */
extern PI_THREAD_LOCAL bool pi_thread_read_clock;

/* A handler of ours calls this before its first system call, and then one of the next three. */
void pi_off_tick_enter(void);

/* Takes a sample, now or later. `leads` is true for one of the sources. The weight may be 0. */
void pi_off_tick_sample(int source, bool leads, uint32_t weight, const ucontext_t *context);

/* For a signal that is no CPU timer's. False if it is not ours. */
bool pi_off_tick_take(const siginfo_t *info, const ucontext_t *context);

/* Along with the thread's CPU timers. */
void pi_off_tick_stop(void);

/* For the child of a fork. */
void pi_off_tick_forget(void);

/* Between these no sample is delayed and SIGSYS is the program's, which may change any action. */
void pi_off_tick_suspend(void);
void pi_off_tick_resume(void);

#endif
