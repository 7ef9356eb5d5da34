/* tree.h: a call tree of labels, as a trie. A zeroed tree is empty, and lacks even its root. */
#ifndef PI_BASE_TREE_H
#define PI_BASE_TREE_H

#include "base/error.h"
#include "base/index.h"
#include "base/vector.h"

/* Node 0 is the root, and has no label. A parent comes before its children. */
struct pi_node {
	uint32_t parent, label;
	uint64_t self;
};

struct pi_vote {
	uint32_t mode : 3; /* that of most of the node's samples, if any has a majority */
	uint32_t lead : 29;
};

struct pi_tree {
	PI_VECTOR(struct pi_node) nodes;
	struct pi_index index; /* of the nodes that do not directly follow their parent */
	uint32_t max_nodes;    /* 0 for the default */
	bool with_modes;       /* has pi_samples_build() fill `votes` */
	PI_VECTOR(struct pi_vote) votes;
};

/* Finds or adds a node. The tree has its root. 0 if it cannot grow, which the second explains. */
uint32_t pi_tree_child(struct pi_tree *tree, uint32_t parent, uint32_t label);
int pi_tree_cannot_grow(const struct pi_tree *tree, struct pi_err *err);

struct pi_tree_step {
	uint32_t label, node;
	uint64_t hash;
};

/* Finds or adds a whole path, faster than pi_tree_child(). The steps before `kept` are as an
 * earlier call left them; the caller sets the others' labels. Grow a tree by only one of the
 * two. */
uint32_t pi_tree_descend(struct pi_tree *tree, struct pi_tree_step *steps, size_t kept,
			 size_t depth);

/* Counts `weight` samples for a mode. */
void pi_tree_vote(struct pi_vote *vote, unsigned mode, uint64_t weight);

/* Each node's value with all below it, for the caller to free. NULL when memory is out. */
uint64_t *pi_tree_totals(const struct pi_tree *tree);

void pi_tree_clear(struct pi_tree *tree);

#endif
