/* task_rows.h: the spans of one pass, summed up by kind, domain and name. A zeroed struct is
 * empty. */
#ifndef PI_READ_VIEWS_TASKS_TASK_ROWS_H
#define PI_READ_VIEWS_TASKS_TASK_ROWS_H

#include "read/query/durations.h"
#include "read/query/tasks.h"

struct pi_task_row {
	const char *name, *domain;
	uint8_t kind;
	struct pi_durations durations; /* of the whole spans, as are the sums */
	uint64_t total_ns, self_ns;
	uint64_t longest_start_ns;
	uint64_t partial; /* spans whose end is not known */
	uint64_t failed;

	/* For whoever holds the rows. */
	bool judged, wanted;
	uint64_t limit_ns, median_ns, p99_ns;
};

struct pi_task_rows {
	PI_VECTOR(struct pi_task_row) all;
	struct pi_index index;
};

/* Adds it if it is new. Valid until the next call. NULL when memory is out. */
struct pi_task_row *pi_task_row_of(struct pi_task_rows *rows, const struct pi_task_span *span);

/* False when memory is out. */
bool pi_task_row_add(struct pi_task_row *row, const struct pi_task_span *span);

void pi_task_rows_clear(struct pi_task_rows *rows);

#endif
