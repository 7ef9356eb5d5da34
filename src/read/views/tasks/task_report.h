/* task_report.h: the tasks, markers and counters that a scan's query selects, summed up. Set `scan`
 * in a zeroed struct, and make it the scan's observer. */
#ifndef PI_READ_VIEWS_TASKS_TASK_REPORT_H
#define PI_READ_VIEWS_TASKS_TASK_REPORT_H

#include <stdio.h>

#include "read/query/scan.h"
#include "read/views/tasks/task_rows.h"

#define PI_COUNTER_SLOTS 48

struct pi_counter_slot {
	bool used;
	double greatest, last;
};

/* A value in its enum pi_number_form. */
struct pi_counter_value {
	uint8_t form;
	uint64_t bits;
};

struct pi_counter_row {
	const char *name, *domain;
	uint32_t pid;
	uint64_t updates, last_ns;
	struct pi_counter_value least, greatest, last;
	uint64_t slot_ns; /* the slots begin where the query does */
	struct pi_counter_slot slots[PI_COUNTER_SLOTS];
};

/* The key of a sum in `markers`, and in `counter_places`. */
struct pi_mark_key {
	const char *name, *domain;
	uint64_t pid; /* 0 for a marker */
};

struct pi_task_report {
	const struct pi_scan *scan;
	struct pi_tasks tasks;
	struct pi_task_rows rows; /* once finished: those with a span, the largest total first */
	struct pi_tally markers, counter_places;
	PI_VECTOR(struct pi_counter_row) counters;
	uint64_t length_ns; /* once finished: of the range, which all counters divide alike */
};

/* For struct pi_observer. */
bool pi_task_report_observe(void *report, const struct pi_record *record);

/* The scan has reached its end. False when memory is out. */
bool pi_task_report_finish(struct pi_task_report *report);

void pi_task_report_clear(struct pi_task_report *report);

double pi_counter_real(struct pi_counter_value value);

/* At most `limit` rows of each table; 0 means all. */
void pi_print_tasks(FILE *out, const struct pi_task_report *report, size_t limit);

#endif
