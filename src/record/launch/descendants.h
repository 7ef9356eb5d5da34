/*
 * descendants.h: keeps a command's processes in view where the kernel does not report them: after
 * one has left the cgroup that is watched, and under the timer engine.
 */
#ifndef PI_RECORD_LAUNCH_DESCENDANTS_H
#define PI_RECORD_LAUNCH_DESCENDANTS_H

#include "record/core/recorder.h"
#include "record/launch/command_cgroup.h"

struct pi_descendants {
	struct pi_command_cgroup cgroup;
	bool by_cgroup; /* the events are on it, and not inherited */
	bool any_has_left;
	pi_pid_list gone; /* at the latest look, before we had heard of their exits */
	pid_t watchdog;	  /* our only other child */
};

/* Whether the plan gains by events on a cgroup. */
bool pi_descendants_want_cgroup(const struct pi_plan *plan);

/* Opens the events for a command that has yet to call exec. */
PI_MUST_CHECK int pi_descendants_watch(struct pi_descendants *descendants,
				       struct pi_recorder *recorder, pid_t command,
				       struct pi_err *err);

/* Before a round: looks for processes that we would miss. */
void pi_descendants_look(struct pi_descendants *descendants, struct pi_recorder *recorder);

/* After that round: opens events for them, if they need any. */
void pi_descendants_follow(struct pi_descendants *descendants, struct pi_recorder *recorder);

/* Tells the recorder what all have used. `reaped_ns` is the time of those that we waited for. */
void pi_descendants_count(const struct pi_descendants *descendants, struct pi_recorder *recorder,
			  uint64_t reaped_ns);

/* Also removes the cgroup. Accepts a zeroed one. */
void pi_descendants_release(struct pi_descendants *descendants);

#endif
