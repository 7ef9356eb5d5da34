/* tree.h: builds call trees from a scan. */
#ifndef PI_READ_QUERY_TREE_H
#define PI_READ_QUERY_TREE_H

#include "base/tree.h"
#include "read/query/scan.h"

/* How a frame ran: an enum pi_tier, or this. */
#define PI_MODE_INLINED PI_TIERS

static inline unsigned pi_frame_mode(const struct pi_frame *frame)
{
	return frame->inlined ? PI_MODE_INLINED : frame->tier;
}

/* Adds every path that the scan has left. */
PI_MUST_CHECK int pi_tree_build(struct pi_tree *tree, struct pi_scan *scan, struct pi_err *err);

/* Builds the inverted tree: from the labels with that name (a label's own pointer) outwards. In a
 * recursion it starts from the outermost call, so each sample counts once. */
PI_MUST_CHECK int pi_tree_build_callers(struct pi_tree *callers, const struct pi_tree *tree,
					const struct pi_labels *labels, const char *name,
					struct pi_err *err);

/* Builds the tree of what those labels call, likewise from the outermost. */
PI_MUST_CHECK int pi_tree_build_callees(struct pi_tree *callees, const struct pi_tree *tree,
					const struct pi_labels *labels, const char *name,
					struct pi_err *err);

#endif
