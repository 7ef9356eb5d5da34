/* changes.h: which differences between two sides are more than noise. docs/guides/diff.md gives the
 * model. Shares and changes are fractions of 1. */
#ifndef PI_READ_VIEWS_DIFF_CHANGES_H
#define PI_READ_VIEWS_DIFF_CHANGES_H

#include "read/views/diff/comparison.h"

#define PI_CONFIDENCE 0.95

struct pi_change {
	uint32_t label;
	double sides[PI_SIDES]; /* the means of the runs */
	double change, low, high;
	bool real; /* the interval excludes 0, and the change is large enough to matter */
};

struct pi_change_rules {
	bool by_total;	     /* compare shares with callees, not a function's own */
	double least_change; /* that matters */
};

struct pi_changes {
	struct pi_change_rules rules;
	size_t runs[PI_SIDES];
	PI_VECTOR(struct pi_change) functions; /* the real changes first, each part largest first */
	size_t real_count;
	double variation; /* of a share from run to run, relative to itself */

	/* Of the runs' amounts; its change is relative. Only several runs give it an interval. */
	struct pi_change whole;
	bool has_whole, whole_has_interval, whole_is_time;
};

/* Each side has a run. The caller frees functions.items. */
PI_MUST_CHECK int pi_changes_find(struct pi_changes *changes,
				  const struct pi_comparison *comparison,
				  struct pi_change_rules rules, struct pi_err *err);

/* The value that Student's t exceeds, in either direction, with that probability. */
double pi_student_limit(double probability, unsigned freedom);

#endif
