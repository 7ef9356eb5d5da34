/* stacks.h: a scan's stacks, shaped and spelled as async-profiler does it. */
#ifndef PI_READ_INTERCHANGE_ASPROF_STACKS_H
#define PI_READ_INTERCHANGE_ASPROF_STACKS_H

#include <stdio.h>

#include "protocol/asprof.h"
#include "read/query/scan.h"
#include "read/query/tally.h"

/* Set `options` in a zeroed struct. */
struct pi_asprof_stacks {
	const struct pi_asprof *options;
	struct pi_names *names;	     /* has the spellings */
	struct pi_tally stacks;	     /* the totals, by their strings from the root */
	PI_VECTOR(uint64_t) samples; /* of each of those */
	uint64_t all_samples, all_total;
};

PI_MUST_CHECK int pi_asprof_stacks_build(struct pi_asprof_stacks *stacks, struct pi_scan *scan,
					 struct pi_err *err);
void pi_asprof_stacks_clear(struct pi_asprof_stacks *stacks);

/* Writes text, collapsed stacks or a page. */
PI_MUST_CHECK int pi_write_asprof(FILE *out, const struct pi_asprof *options, struct pi_scan *scan,
				  struct pi_err *err);

#endif
