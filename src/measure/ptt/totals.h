/* totals.h: what each thread of other processes has used. Set `plan` in a zeroed table to begin. */
#ifndef PI_MEASURE_PTT_TOTALS_H
#define PI_MEASURE_PTT_TOTALS_H

#include "base/map.h"
#include "base/vector.h"
#include "sys/perf/thread_metrics.h"
#include "sys/task.h"

/* CPU time, then the metrics. */
#define PI_PTT_COLUMNS (1 + PI_MAX_METRICS)
#define PI_PTT_UNKNOWN UINT64_MAX

struct pi_thread_total {
	pid_t pid, tid;
	char name[PI_TASK_NAME_SIZE];
	bool ended;
	uint64_t values[PI_PTT_COLUMNS];
};

struct pi_thread_totals {
	const struct pi_counter_plan *plan; /* an event for each column */
	PI_VECTOR(struct pi_thread_total) threads;
	struct pi_map places;	      /* of the latest thread with each tid */
	uint64_t all[PI_PTT_COLUMNS]; /* with what no thread is known to have used */
};

/* These results are valid until the next addition. A new thread's values are unknown. */
struct pi_thread_total *pi_totals_find(const struct pi_thread_totals *totals, pid_t tid);
struct pi_thread_total *pi_totals_add(struct pi_thread_totals *totals, pid_t pid, pid_t tid);

/* Takes the name, and what /proc counts since the thread's birth. False if it is gone. */
bool pi_totals_read_proc(const struct pi_thread_totals *totals, struct pi_thread_total *thread);

/* Of the values that are known. */
uint64_t pi_totals_sum(const struct pi_thread_totals *totals, size_t column);

#endif
