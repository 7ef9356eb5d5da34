/* attach.h: recording what is already running: some processes, or all in a scope. */
#ifndef PI_RECORD_ATTACH_ATTACH_H
#define PI_RECORD_ATTACH_ATTACH_H

#include "record/attach/process_tree.h"
#include "record/core/recorder.h"
#include "sys/scope.h"

struct pi_attach_targets {
	pi_pid_list pids;   /* with their descendants; if empty, all processes */
	const char *cgroup; /* narrows all; or NULL */
};

struct pi_attachment {
	const struct pi_attach_targets *targets;
	struct pi_process_tree tree;
	size_t threads; /* of the tree, if each gets events */
	struct pi_scope scope;
	bool by_cpu;	     /* the events are on the CPUs, not on each thread */
	PI_VECTOR(int) ends; /* a pidfd for each named process, or -1 */
	uint64_t first_busy_ns;
};

/* Checks the targets and decides the plan. It touches no process. Borrows `targets`. */
PI_MUST_CHECK int pi_attachment_open(struct pi_attachment *attachment,
				     const struct pi_attach_targets *targets, struct pi_plan *plan,
				     struct pi_err *err);

/* Opens the events and enters the JVMs. Call it after pi_recorder_begin(). */
PI_MUST_CHECK int pi_attachment_start(struct pi_attachment *attachment,
				      struct pi_recording *recording, struct pi_err *err);

/* Adds the processes of the scope that did not descend from a recorded one. */
void pi_attachment_refresh(struct pi_attachment *attachment, struct pi_recording *recording);

/* Whether all the processes that were named have ended. */
bool pi_attachment_has_ended(const struct pi_attachment *attachment);

/* The CPU time of all recorded processes, or 0 if the kernel did not count it. */
uint64_t pi_attachment_cpu_ns(const struct pi_attachment *attachment,
			      const struct pi_recording *recording);

/* Accepts a zeroed attachment. */
void pi_attachment_close(struct pi_attachment *attachment);

#endif
