/* child.h: the command that is recorded. It gets our input, output and signals, and we its
 * status. */
#ifndef PI_RECORD_LAUNCH_CHILD_H
#define PI_RECORD_LAUNCH_CHILD_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/util.h"
#include "record/launch/command_cgroup.h"

struct pi_child {
	pid_t pid;
	int gate; /* the child waits on it before exec, and answers if exec fails */
	bool ended;
	int wait_status;
	uint64_t reaped_cpu_ns; /* of the child and of the orphans that came to us */
};

/* What the command must inherit instead of our own handling of signals. */
struct pi_inherited_signals {
	sigset_t mask;
	struct sigaction child_action;
};

/* Starts a process that waits for pi_child_release(). */
PI_MUST_CHECK int pi_child_fork(struct pi_child *child, char *const argv[],
				const struct pi_inherited_signals *signals, struct pi_err *err);

/* Starts the process in the cgroup. If it cannot enter, the cgroup is removed and ours is used. */
PI_MUST_CHECK int pi_child_fork_into(struct pi_child *child, struct pi_command_cgroup *cgroup,
				     char *const argv[], const struct pi_inherited_signals *signals,
				     struct pi_err *err);

/* Lets the child call exec. Returns the negated errno if that failed; the process is gone then. */
PI_MUST_CHECK int pi_child_release(struct pi_child *child);

/* Ends a child that was never released. */
void pi_child_cancel(struct pi_child *child);

/* Reaps every descendant that has ended. */
void pi_child_reap(struct pi_child *child);

#endif
