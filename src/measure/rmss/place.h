/* place.h: where the calling process can make a memory cgroup. */
#ifndef PI_MEASURE_RMSS_PLACE_H
#define PI_MEASURE_RMSS_PLACE_H

#include <limits.h>
#include <stdbool.h>

#include "base/error.h"
#include "base/util.h"

struct pi_cgroup_place {
	char path[PATH_MAX];
	bool is_v2;
	/* In v2, a cgroup with processes cannot limit its children. Ours move aside meanwhile. */
	bool must_move_aside;
};

/* If there is none, says why and how to get one. */
PI_MUST_CHECK int pi_cgroup_find_place(struct pi_cgroup_place *place, struct pi_err *err);

#endif
