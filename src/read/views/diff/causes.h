/* causes.h: where a change began. All callers of a function that got slower grow with it, and so
 * do the callees of one that is called more. */
#ifndef PI_READ_VIEWS_DIFF_CAUSES_H
#define PI_READ_VIEWS_DIFF_CAUSES_H

#include "read/views/diff/changes.h"

/* Like pi_changes_find(), and fills in `passes_on`, `own_caller` and `subtrees`. */
PI_MUST_CHECK int pi_causes_find(struct pi_changes *changes, const struct pi_comparison *comparison,
				 struct pi_change_rules rules, struct pi_err *err);

/* Whether a share grew only because the whole shrank, by `limit` or less beyond that. */
bool pi_grew_passively(const struct pi_changes *changes, const struct pi_change *change,
		       double limit);

#endif
