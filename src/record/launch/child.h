/* child.h: the command that is recorded. It gets our input, output and signals, and we its status.
 */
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
	int gate; /* it waits here before exec, and answers if that fails */
	bool ended;
	int wait_status;
	uint64_t reaped_cpu_ns; /* of it and of the orphans that came to us */
};

/* What the command must inherit instead of our own handling of signals. */
struct pi_inherited_signals {
	sigset_t mask;
	struct sigaction child_action;
};

/* Starts a process that waits for pi_child_release(). */
PI_MUST_CHECK int pi_child_fork(struct pi_child *child, char *const argv[],
				const struct pi_inherited_signals *signals, struct pi_err *err);

/* The same in the cgroup. One that it cannot enter is removed, and it then starts in our own. */
PI_MUST_CHECK int pi_child_fork_into(struct pi_child *child, struct pi_command_cgroup *cgroup,
				     char *const argv[], const struct pi_inherited_signals *signals,
				     struct pi_err *err);

/* Lets it call exec. Gives the negated errno if that failed; the process is gone then. */
PI_MUST_CHECK int pi_child_release(struct pi_child *child);

/* Ends one that was never released. */
void pi_child_cancel(struct pi_child *child);

/* Collects every descendant that has ended. */
void pi_child_reap(struct pi_child *child);

#endif
