/* diff_fleet.h: the two sides of `diff --from URL`. */
#ifndef PI_CLI_READ_DIFF_FLEET_H
#define PI_CLI_READ_DIFF_FLEET_H

#include "read/views/diff/comparison.h"

struct pi_fleet_side {
	struct pi_patterns tags;
	struct pi_period period;
	char name[PI_SUMS_CHOICE + 64]; /* which its runs borrow */
};

/* After is like before, but for its own period and the keys of its own labels. Each side's hosts
 * are divided into groups, which are its runs. */
PI_MUST_CHECK int pi_compare_fleet(struct pi_comparison *comparison, struct pi_fleet_side *sides,
				   struct pi_err *err);

#endif
