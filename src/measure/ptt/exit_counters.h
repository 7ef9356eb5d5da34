/*
 * exit_counters.h: exact totals of the threads of a command, however short. They inherit counters
 * from us, and the kernel reports each one's counts when it ends.
 *
 * Many kernels, 6.1 among them, fail to send those reports. A thread's time then comes from its
 * context switches, and its metrics have to come from a polling.
 */
#ifndef PI_MEASURE_PTT_EXIT_COUNTERS_H
#define PI_MEASURE_PTT_EXIT_COUNTERS_H

#include "measure/ptt/totals.h"

struct pi_exit_counters;

/* Covers the children that the calling thread forks from now on, from their exec. */
PI_MUST_CHECK int pi_exit_counters_new(struct pi_thread_totals *totals,
				       struct pi_exit_counters **out, struct pi_err *err);

bool pi_exit_counters_have_metrics(const struct pi_exit_counters *counters);

/* Accepts NULL. */
void pi_exit_counters_free(struct pi_exit_counters *counters);

/* Call it every PI_EXIT_COUNTERS_PAUSE_NS. */
#define PI_EXIT_COUNTERS_PAUSE_NS (20 * PI_MS)
PI_MUST_CHECK int pi_exit_counters_drain(struct pi_exit_counters *counters, struct pi_err *err);

/* Completes the totals. Threads that still run get what /proc has. `polled` may be empty. */
PI_MUST_CHECK int pi_exit_counters_finish(struct pi_exit_counters *counters,
					  const struct pi_thread_totals *polled,
					  struct pi_err *err);

#endif
