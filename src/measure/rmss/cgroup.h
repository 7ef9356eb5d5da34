/* cgroup.h: a memory cgroup for one run of a command, in cgroup v1 or a delegated v2 subtree. */
#ifndef PI_MEASURE_RMSS_CGROUP_H
#define PI_MEASURE_RMSS_CGROUP_H

#include <stdint.h>

#include "base/error.h"
#include "base/util.h"
#include "measure/rmss/place.h"
#include "sys/procfs.h"

#define PI_NOT_KNOWN UINT64_MAX

struct pi_cgroup {
	const struct pi_cgroup_place *place;
	int parent, dir, aside; /* descriptors, or -1 */
	char name[48];
};

/* Tries all that a run would do, short of moving a process. */
PI_MUST_CHECK int pi_cgroup_probe(struct pi_err *err);

/* A `limit` of 0 is none. Call pi_cgroup_remove() even if this fails. */
PI_MUST_CHECK int pi_cgroup_make(struct pi_cgroup *cgroup, const struct pi_cgroup_place *place,
				 uint64_t limit, struct pi_err *err);

/* Moves the calling process in. Returns 0 or -errno. */
int pi_cgroup_enter(const struct pi_cgroup *cgroup);

/* Replaces the list with its processes. */
void pi_cgroup_list(const struct pi_cgroup *cgroup, pi_pid_list *pids);

/* Kills its processes, and waits until they are gone. */
void pi_cgroup_kill(const struct pi_cgroup *cgroup);

/* A figure may be PI_NOT_KNOWN, on an old kernel. */
struct pi_cgroup_figures {
	uint64_t refaults, oom_kills, peak_bytes;
};

struct pi_cgroup_figures pi_cgroup_figures(const struct pi_cgroup *cgroup);

/* Also drops the pages that it has cached, which would be free to the next run. */
void pi_cgroup_remove(struct pi_cgroup *cgroup);

/* Kills and removes the cgroup of a process that was itself killed before it could. */
void pi_cgroup_remove_orphan(const struct pi_cgroup_place *place, pid_t maker);

#endif
