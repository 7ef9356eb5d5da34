/* proc_poll.h: totals of threads from repeated polls at /proc, for a process that runs already or
 * where perf_event is refused. A thread that ends loses what it used after the last poll. */
#ifndef PI_MEASURE_PTT_PROC_POLL_H
#define PI_MEASURE_PTT_PROC_POLL_H

#include "measure/ptt/totals.h"
#include "sys/procfs.h"

/* Set the first three in a zeroed polling to begin. */
struct pi_proc_poll {
	struct pi_thread_totals *totals;
	pid_t pid;
	bool is_child; /* then its past counts too, and so do all our descendants */

	PI_VECTOR(struct pi_polled_thread) entries; /* the threads that have not ended */
	pi_pid_list pids, tids;
	uint64_t looks;
	uint64_t first_cpu_ns, latest_cpu_ns; /* of the process */
	struct rusage earlier;		      /* of children that we had before our own exec */
	uint64_t pause_ns;		      /* until the next poll */
};

/* Returns -ESRCH if the first poll finds nothing. */
PI_MUST_CHECK int pi_proc_poll_update(struct pi_proc_poll *polling, struct pi_err *err);

/* Polls once more, and completes the totals. */
PI_MUST_CHECK int pi_proc_poll_finish(struct pi_proc_poll *polling, struct pi_err *err);

void pi_proc_poll_clear(struct pi_proc_poll *polling);

#endif
