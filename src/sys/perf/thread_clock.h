/*
 * thread_clock.h: the calling thread's CPU time, without a system call while it stays on its CPU.
 *
 * The kernel changes the `lock` word of a perf event's page whenever it switches the thread in.
 * Until then, CPU time advances with the CPU's own counter. A clock serves the thread that opened
 * it, and not in a signal handler or after fork(). Zeroed, it makes the system call each time.
 */
#ifndef PI_SYS_PERF_THREAD_CLOCK_H
#define PI_SYS_PERF_THREAD_CLOCK_H

#include <linux/perf_event.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "base/error.h"
#include "base/ticks.h"
#include "base/util.h"

struct pi_thread_clock {
	const volatile struct perf_event_mmap_page *page;
	uint64_t anchor_ticks, anchor_ns;
	uint64_t anchor_life; /* in ticks; 0 without a page */
	uint64_t scale;
	uint64_t latest_ns;
	uint32_t anchor_sequence;
};

/* `scale` is from pi_ticks_measure_scale(). If this fails, the clock still works, but slowly. */
int pi_thread_clock_open(struct pi_thread_clock *clock, uint64_t scale, struct pi_err *err);
void pi_thread_clock_close(struct pi_thread_clock *clock);

/* Asks the kernel. */
uint64_t pi_thread_clock_anchor(struct pi_thread_clock *clock);

/* Never less than before. */
static inline uint64_t pi_thread_clock_read(struct pi_thread_clock *clock)
{
	uint64_t age = pi_ticks() - clock->anchor_ticks;

	/* The ticks come first, so that a switch between the two is noticed. */
	atomic_signal_fence(memory_order_seq_cst);
	if (__builtin_expect(
		    age >= clock->anchor_life || clock->page->lock != clock->anchor_sequence, 0))
		return pi_thread_clock_anchor(clock);

	uint64_t ns = clock->anchor_ns + (age * clock->scale >> PI_TICK_SCALE_SHIFT);
	return clock->latest_ns = PI_MAX(ns, clock->latest_ns);
}

#endif
