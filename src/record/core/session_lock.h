/* session_lock.h: the marks by which PerfUtil's queries know of a recording. Zeroed, it has none.
 */
#ifndef PI_RECORD_CORE_SESSION_LOCK_H
#define PI_RECORD_CORE_SESSION_LOCK_H

#include "base/map.h"
#include "record/perf/event_set.h"

struct pi_presence {
	unsigned marks;		  /* a bit for each enum pi_mark that is set */
	uint64_t tree;		  /* whom the mark of stacks is about */
	struct pi_map identities; /* of the processes that have a mark of their own, by pid */
};

void pi_presence_begin(struct pi_presence *presence, const struct pi_plan *plan);

/* After the kernel has agreed to watch the target. */
void pi_presence_watch(struct pi_presence *presence, const struct pi_plan *plan,
		       const struct pi_event_set *watch, const struct pi_perf_target *target);

void pi_presence_add_process(struct pi_presence *presence, const struct pi_plan *plan, pid_t pid);
void pi_presence_remove_process(struct pi_presence *presence, pid_t pid);

void pi_presence_end(struct pi_presence *presence);

#endif
