/* intervals.h: the events and intervals that `record` is given. Wrong usage exits. */
#ifndef PI_CLI_RECORD_INTERVALS_H
#define PI_CLI_RECORD_INTERVALS_H

#include "record/core/plan.h"

struct pi_interval {
	const char *event;	 /* or NULL */
	uint64_t time_ns, count; /* 0 if not given */
};

struct pi_intervals {
	struct pi_interval any;
	struct pi_interval named[PI_MAX_PLANNED];
	size_t named_count;
};

static inline bool pi_intervals_given(const struct pi_intervals *intervals)
{
	return intervals->any.time_ns || intervals->any.count || intervals->named_count;
}

/* The event comes with its default interval. */
struct pi_planned_event pi_record_find_event(const char *name);

/* Takes the argument of -i, which it overwrites. */
void pi_intervals_add(struct pi_intervals *intervals, char *text);

void pi_intervals_apply(const struct pi_intervals *intervals, struct pi_plan *plan);

#endif
