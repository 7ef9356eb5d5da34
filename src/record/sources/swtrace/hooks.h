/* hooks.h: streams the trace facility's hooks into the recording. */
#ifndef PI_RECORD_SOURCES_SWTRACE_HOOKS_H
#define PI_RECORD_SOURCES_SWTRACE_HOOKS_H

#include "measure/swtrace/hook_log.h"

struct pi_recorder;

/* Zeroed, it has none. */
struct pi_hooks {
	const struct pi_hook_pool *pool;
	struct pi_hook_log log;
	uint32_t pid_space;
	bool thorough; /* the next round also looks for those that an earlier one had to leave */
	bool out_of_memory; /* in this round */

	/* Unless the plan has a pool, the facility is ours. */
	struct pi_hook_pool own_pool;
	int lock;
	char *folder; /* if it is a command's own */
};

/* If the plan has hooks. A command gets a facility of its own, through our environment. */
PI_MUST_CHECK int pi_hooks_open(struct pi_recorder *recorder, struct pi_err *err);

void pi_hooks_close(struct pi_hooks *hooks);

/* Copies those that wait. */
void pi_hooks_begin_round(struct pi_hooks *hooks);

/* Adds those that pi_hook_log_add_until() has not. */
void pi_hooks_end_round(struct pi_recorder *recorder);

/* How long the next round may wait, for the buffer's sake. */
uint64_t pi_hooks_timeout_ns(const struct pi_hooks *hooks);

#endif
