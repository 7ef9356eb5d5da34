/* descendants.h: keeps a command's processes in view where the kernel does not report them: after
 * one has left the cgroup that is watched, and under the timer engine. */
#ifndef PI_RECORD_LAUNCH_DESCENDANTS_H
#define PI_RECORD_LAUNCH_DESCENDANTS_H

#include "record/core/recorder.h"
#include "record/launch/command_cgroup.h"

struct pi_descendants {
	struct pi_command_cgroup cgroup;
	bool by_cgroup; /* the events are on the cgroup, and not inherited */
	bool any_has_left;
	pi_pid_list gone; /* missing at the latest poll, with no exit record yet */
	pid_t watchdog;	  /* our only other child */
};

/* Whether the plan gains by events on a cgroup. */
bool pi_descendants_want_cgroup(const struct pi_plan *plan);

/* Opens the events for a command that has yet to call exec. */
PI_MUST_CHECK int pi_descendants_watch(struct pi_descendants *descendants,
				       struct pi_recording *recording, pid_t command,
				       struct pi_err *err);

/* Looks for processes that we would miss. Call it before a round. */
void pi_descendants_poll(struct pi_descendants *descendants, struct pi_recording *recording);

/* Opens events for the processes that the poll has found, if they need any. Call it after that
 * round. */
void pi_descendants_follow(struct pi_descendants *descendants, struct pi_recording *recording);

/* Tells the recorder the CPU time of all descendants. `reaped_ns` is that of those we waited
 * for. */
void pi_descendants_count(const struct pi_descendants *descendants, struct pi_recording *recording,
			  uint64_t reaped_ns);

/* Also removes the cgroup. Accepts a zeroed struct. */
void pi_descendants_release(struct pi_descendants *descendants);

#endif
