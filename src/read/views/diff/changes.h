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

	/* Of a real change of a share with callees; see causes.h. */
	bool passes_on;	     /* the change is that of one callee, or part of its caller's */
	uint32_t own_caller; /* the nearest of the user's functions that it came through, or 0 */
};

struct pi_change_rules {
	bool by_total;	     /* compare shares with callees, not a function's own */
	double least_change; /* that matters */
	double least_total;  /* the same for a share with callees */
	double least_leap;   /* and for one of those that is multiplied many times */
};

struct pi_changes {
	struct pi_change_rules rules;
	size_t runs[PI_SIDES];
	PI_VECTOR(struct pi_change) functions; /* the real changes first, each part largest first */
	size_t real_count;
	PI_VECTOR(struct pi_change)
	subtrees;	  /* real changes with callees that no own share explains */
	double variation; /* of a share from run to run, relative to itself */

	/* Of the runs' amounts; its change is relative. Only several runs give it an interval. */
	struct pi_change whole;
	bool has_whole, whole_has_interval, whole_is_time;
};

/* Each side has a run. Clear the changes after any result. */
PI_MUST_CHECK int pi_changes_find(struct pi_changes *changes,
				  const struct pi_comparison *comparison,
				  struct pi_change_rules rules, struct pi_err *err);

/* Orders real changes first, then those that they pass on, then the rest; each part largest first.
 */
void pi_changes_sort(struct pi_changes *changes);

void pi_changes_clear(struct pi_changes *changes);

/* The value that Student's t exceeds, in either direction, with that probability. */
double pi_student_limit(double probability, unsigned freedom);

#endif
