/* schedule.h: how threads spent their time, from the records of the event `sched`. A zeroed
 * schedule is empty. */
#ifndef PI_READ_VIEWS_SCHED_SCHEDULE_H
#define PI_READ_VIEWS_SCHED_SCHEDULE_H

#include "read/query/query.h"
#include "read/query/summary.h"

/* A thread, or with PI_GROUP_PROCESSES a process. */
struct pi_schedule_row {
	uint32_t pid, tid;
	const char *thread, *process; /* the latest names that the query selected */
	struct pi_activity activity;
};

struct pi_schedule {
	PI_VECTOR(struct pi_schedule_row) rows;
	struct pi_map places; /* of the rows, from 1 */
	struct pi_activity total;
	bool estimated; /* a times record lay across an end of the query's range */
};

/* Adds as much of a switch, interrupt or times record as the query selects, and passes over other
 * records. The summary has already taken it. False when memory is out. */
bool pi_schedule_add(struct pi_schedule *schedule, const struct pi_summary *summary,
		     const struct pi_query *query, const struct pi_record *record);

/* Puts those that ran longest first. Nothing may be added afterwards. */
void pi_schedule_sort(struct pi_schedule *schedule);

void pi_schedule_clear(struct pi_schedule *schedule);

#endif
