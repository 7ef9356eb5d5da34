/* activity.h: writes a recording's pauses, safepoints and tasks as JFR's events. Set the first
 * three in a zeroed struct, and make it the scan's observer. */
#ifndef PI_READ_INTERCHANGE_JFR_ACTIVITY_H
#define PI_READ_INTERCHANGE_JFR_ACTIVITY_H

#include "read/interchange/jfr/pools.h"
#include "read/query/tasks.h"

struct pi_jfr_activity {
	const struct pi_scan *scan;
	struct pi_jfr_pools *pools;
	struct pi_buffer *chunk;
	struct pi_tasks tasks;
	struct pi_task_span last_pause;
	uint64_t collections;
	uint32_t first_pid;
};

bool pi_jfr_activity_observe(void *activity, const struct pi_record *record);

#endif
