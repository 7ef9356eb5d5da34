/*
 * command_cgroup.h: a cgroup below our own, for the command alone.
 *
 * An inherited perf event gives each new thread a full period, so one that ends sooner is never
 * sampled. Events on the CPUs run on from thread to thread, and a cgroup keeps them off all others.
 */
#ifndef PI_RECORD_LAUNCH_COMMAND_CGROUP_H
#define PI_RECORD_LAUNCH_COMMAND_CGROUP_H

#include "sys/own_cgroup.h"
#include "sys/scope.h"

struct pi_command_cgroup {
	struct pi_scope scope; /* its path is empty if there is no cgroup */
	bool is_v2;
};

/* Whether a command would see other limits below this cgroup than in it, or could do less. */
bool pi_command_cgroup_would_differ(const struct pi_own_cgroup *own);

/* Returns false if the command's limits would differ, or if we may not make a cgroup and sample
 * it. */
bool pi_command_cgroup_make(struct pi_command_cgroup *cgroup);

static inline bool pi_command_cgroup_exists(const struct pi_command_cgroup *cgroup)
{
	return cgroup->scope.path[0];
}

/* Like fork(), but the child is in the cgroup. It may only make async-signal-safe calls. */
pid_t pi_command_cgroup_fork(const struct pi_command_cgroup *cgroup);

/* Whether the process runs in a cgroup that is neither this one nor below it. */
bool pi_command_cgroup_was_left_by(const struct pi_command_cgroup *cgroup, pid_t pid);

/* Whether the command has made cgroups below this one. */
bool pi_command_cgroup_has_children(const struct pi_command_cgroup *cgroup);

/* Moves the cgroup's processes to our own, and removes it with all below it. Accepts a zeroed
 * one. */
void pi_command_cgroup_remove(struct pi_command_cgroup *cgroup);

#endif
