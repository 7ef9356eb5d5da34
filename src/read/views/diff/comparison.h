/* comparison.h: several runs on two sides, with their functions matched by name. A zeroed
 * comparison is empty. */
#ifndef PI_READ_VIEWS_DIFF_COMPARISON_H
#define PI_READ_VIEWS_DIFF_COMPARISON_H

#include "read/query/call_sums.h"
#include "read/query/tally.h"
#include "read/query/tree.h"

enum pi_side {
	PI_BEFORE,
	PI_AFTER,
	PI_SIDES
};

struct pi_diff_run {
	enum pi_side side;
	const char *name;
	struct pi_period period;
	uint64_t samples, total; /* in intervals, and in the metric */
	double amount;		 /* the total in ns if it is a time, else as it is */
	bool timed;
	double members;	     /* the hosts that it sums up, or 1 */
	double observations; /* independent ones, which are fewer where weights differ */
	struct pi_call_sums sums;
};

struct pi_comparison {
	bool with_tree; /* set it before the first run */
	char *event;	/* that of the first run which was not imported, or NULL */
	enum pi_metric metric;
	bool of_fleet; /* a run is a group of hosts, and its amount that of a recorded minute */
	struct pi_labels labels;
	PI_VECTOR(struct pi_diff_run) runs;
	struct pi_tree tree;
	PI_VECTOR(uint64_t) selves[PI_SIDES]; /* by node; may be shorter than the tree */
	double worth[PI_SIDES];		      /* of a value of 1 in those */
	uint8_t unit[PI_SIDES];		      /* of that worth */
	PI_VECTOR(bool) is_own;		      /* by label */
	struct pi_tally keys;		      /* the sum is a label */
};

/* Takes every path that the scan has left. Borrows `name`. Fails if there is none. */
PI_MUST_CHECK int pi_comparison_add(struct pi_comparison *comparison, enum pi_side side,
				    const char *name, struct pi_scan *scan, struct pi_err *err);

void pi_comparison_clear(struct pi_comparison *comparison);

#endif
