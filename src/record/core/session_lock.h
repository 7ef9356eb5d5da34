/* session_lock.h: the locks by which PerfUtil's queries know of a recording. */
#ifndef PI_RECORD_CORE_SESSION_LOCK_H
#define PI_RECORD_CORE_SESSION_LOCK_H

#include "base/map.h"
#include "record/perf/event_set.h"

struct pi_session_locks {
	unsigned held;		  /* a bit for each kind of lock that is held */
	uint64_t tree;		  /* the root of the processes whose stacks are sampled */
	struct pi_map identities; /* by pid: the processes that have a lock of their own */
};

void pi_session_locks_begin(struct pi_session_locks *locks, const struct pi_plan *plan);

/* Call it after the kernel has accepted events for the target. */
void pi_session_locks_watch(struct pi_session_locks *locks, const struct pi_plan *plan,
			    const struct pi_event_set *set, const struct pi_perf_target *target);

void pi_session_locks_add_process(struct pi_session_locks *locks, const struct pi_plan *plan,
				  pid_t pid);
void pi_session_locks_remove_process(struct pi_session_locks *locks, pid_t pid);

void pi_session_locks_end(struct pi_session_locks *locks);

#endif
