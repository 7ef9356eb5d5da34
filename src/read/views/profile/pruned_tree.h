/* pruned_tree.h: the part of a call tree that is large enough to show, in the order of showing
 * it. */
#ifndef PI_READ_VIEWS_PROFILE_PRUNED_TREE_H
#define PI_READ_VIEWS_PROFILE_PRUNED_TREE_H

#include "read/query/tree.h"

struct pi_branch {
	uint32_t node;
	uint32_t depth; /* 0 for the root */
	uint64_t total; /* includes what was left out below it */
};

/* The root comes first, and each branch is followed by those below it. */
struct pi_pruned_tree {
	struct pi_branch *branches; /* the caller frees them */
	size_t count;
	size_t omitted;	      /* nodes */
	uint64_t least_total; /* that a node needed */
};

struct pi_pruned_tree_rules {
	double least_percent; /* of the root */
	uint32_t max_depth;   /* 0: any */
	/* If not 0, small nodes go until about so many are left. None of 0.01 % or more goes. */
	size_t budget;
	bool by_name; /* orders siblings; otherwise the largest is first */
};

PI_MUST_CHECK int pi_pruned_tree_build(struct pi_pruned_tree *pruned, const struct pi_tree *tree,
				       const struct pi_labels *labels,
				       struct pi_pruned_tree_rules rules, struct pi_err *err);

#endif
