/* activity.h: sums of switch, interrupt and times records. A zeroed one is empty. */
#ifndef PI_READ_QUERY_ACTIVITY_H
#define PI_READ_QUERY_ACTIVITY_H

#include <stdbool.h>

#include "format/record.h"

/* Which kinds of record went in. What comes from another kind is unknown, not 0. */
enum {
	PI_HAS_TIMES = 1,
	PI_HAS_SWITCHES = 2,
	PI_HAS_INTERRUPTS = 4,
};

struct pi_activity {
	unsigned has;
	struct pi_times_record times;
	uint64_t preemptions; /* switches away from a thread that could have run on */
	uint64_t interrupts, interrupt_ns;
};

/* Empty for a record of another type. */
struct pi_activity pi_activity_of(const struct pi_record *record);

/* False if a sum, or the three times together, would not fit in 64 bits. */
bool pi_activity_add(struct pi_activity *total, const struct pi_activity *part);

static inline uint64_t pi_activity_length(const struct pi_activity *activity)
{
	return activity->times.running_ns + activity->times.runnable_ns +
	       activity->times.blocked_ns;
}

#endif
