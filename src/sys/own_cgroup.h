/* own_cgroup.h: the folder of the calling process's cgroup, and what a cgroup's files tell. */
#ifndef PI_SYS_OWN_CGROUP_H
#define PI_SYS_OWN_CGROUP_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct pi_own_cgroup {
	char path[PATH_MAX];
	bool is_v2;
	bool is_comounted; /* in v1, its hierarchy has other controllers too */
};

/* In the v1 hierarchy that has this controller, or else in v2. False if that is not mounted. */
bool pi_own_cgroup_find(const char *controller, struct pi_own_cgroup *own);

/* Whether a file such as cgroup.controllers lists the controller. */
bool pi_cgroup_lists(const char *folder, const char *file, const char *controller);

/* The CPU time that was used in it and below it. 0 in v1. */
uint64_t pi_cgroup_cpu_ns(const char *folder);

/* The folder of the nearest cgroup of that process which has a CPU quota, or NULL. Free it. */
char *pi_cgroup_with_quota(pid_t pid);

/* The periods of that quota in which it wanted to run, and those in which it was held back. */
void pi_cgroup_periods(const char *folder, uint64_t *all, uint64_t *throttled);

/* Like pi_cgroup_with_quota(). */
char *pi_cgroup_with_memory_limit(pid_t pid);

/* The part of that limit that is used by memory which is not a file's, and cannot be dropped. */
double pi_cgroup_memory_use(const char *folder);

#endif
