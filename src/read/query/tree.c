#include "read/query/tree.h"

/* The prefix cache holds the node at each depth. */
static bool add_path(struct pi_tree *tree, const struct pi_path *path)
{
	uint32_t *nodes = path->cache->items;
	uint32_t node = path->kept ? nodes[path->kept - 1] : 0;

	for (uint32_t i = path->kept; i < path->depth; i++) {
		node = nodes[i] = pi_tree_child(tree, node, path->labels[i]);
		if (node == 0)
			return false;
	}
	tree->nodes.items[node].self += path->value;
	return true;
}

int pi_tree_build(struct pi_tree *tree, struct pi_scan *scan, struct pi_err *err)
{
	bool grown = pi_vector_extend(&tree->nodes, (size_t)1);
	struct pi_path path;
	int rc = 0;

	while (grown && (rc = pi_scan_next(scan, &path, err)) > 0)
		grown = add_path(tree, &path);
	pi_index_clear(&tree->index);
	return grown ? rc : pi_tree_cannot_grow(tree, err);
}

static bool add_callers(struct pi_tree *callers, const struct pi_tree *tree, uint32_t node,
			uint64_t value)
{
	uint32_t inverted = 0;

	for (; node != 0; node = tree->nodes.items[node].parent) {
		inverted = pi_tree_child(callers, inverted, tree->nodes.items[node].label);
		if (inverted == 0)
			return false;
	}
	callers->nodes.items[inverted].self += value;
	return true;
}

int pi_tree_build_callers(struct pi_tree *callers, const struct pi_tree *tree,
			  const struct pi_labels *labels, const char *name, struct pi_err *err)
{
	PI_CLEANUP(free) uint64_t *totals = pi_tree_totals(tree);
	PI_CLEANUP(free) bool *inside = calloc(tree->nodes.count, sizeof(*inside));
	bool grown = totals && inside && pi_vector_extend(&callers->nodes, (size_t)1);

	for (uint32_t i = 1; grown && i < tree->nodes.count; i++) {
		const struct pi_node *node = &tree->nodes.items[i];
		inside[i] = inside[node->parent] || pi_label(labels, node->label)->name == name;
		if (inside[i] && !inside[node->parent])
			grown = add_callers(callers, tree, i, totals[i]);
	}
	pi_index_clear(&callers->index);
	return grown ? 0 : pi_tree_cannot_grow(callers, err);
}
