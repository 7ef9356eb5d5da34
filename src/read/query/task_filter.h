/* task_filter.h: the tasks that a query chooses, and when each thread was inside one of them. A
 * sample comes before the end that tells how slow its task was, so this takes a pass of its own. */
#ifndef PI_READ_QUERY_TASK_FILTER_H
#define PI_READ_QUERY_TASK_FILTER_H

#include "base/error.h"
#include "base/util.h"
#include "read/query/query.h"
#include "read/query/windows.h"
#include "read/views/tasks/task_rows.h"

struct pi_series;

struct pi_task_filter {
	struct pi_task_choice choice;
	struct pi_tally limits; /* of a percentile, by kind, domain and name */
	struct pi_windows own;	/* with tid 0, of a whole process */
	struct pi_windows
		handed; /* in which other threads did work that the tasks had handed over */
	struct pi_windows queued, served; /* of that work, by the thread that it is for */
	bool has_handoffs;
	uint64_t named, chosen; /* tasks */
	uint64_t chosen_ns;
	uint64_t least_limit_ns, greatest_limit_ns;
	bool has_wall; /* the recording has that event */
};

/* Reads the series or, if that is NULL, the file from its start, whose offset it leaves as it was.
 * Fails if no task has the name. */
PI_MUST_CHECK int pi_task_filter_new(int fd, const struct pi_series *series,
				     const struct pi_task_choice *choice,
				     struct pi_task_filter **out, struct pi_err *err);

/* Accepts NULL. */
void pi_task_filter_free(struct pi_task_filter *filter);

/* Whether the span is one of the chosen. `row` is its own, of any pass. */
bool pi_task_filter_takes(const struct pi_task_filter *filter, struct pi_task_row *row,
			  const struct pi_task_span *span);

/* What is left from `from_ns` on of the thread's next window. False if it has no more. */
bool pi_task_filter_window(const struct pi_task_filter *filter, uint32_t pid, uint32_t tid,
			   uint64_t from_ns, struct pi_window *window);

static inline bool pi_task_filter_covers(const struct pi_task_filter *filter, uint32_t pid,
					 uint32_t tid, uint64_t time_ns)
{
	struct pi_window window;

	return pi_task_filter_window(filter, pid, tid, time_ns, &window) &&
	       window.start_ns == time_ns;
}

#endif
