#include "read/query/tree.h"

typedef PI_VECTOR(struct pi_tree_step) step_list;

/* `steps` are those of the thread's last path. */
static bool add_path(struct pi_tree *tree, const struct pi_path *path, step_list *steps)
{
	if (!pi_vector_reserve(steps, path->depth))
		return false;
	for (uint32_t i = path->kept; i < path->depth; i++)
		steps->items[i].label = path->labels[i];

	uint32_t node = pi_tree_descend(tree, steps->items, path->kept, path->depth);
	tree->nodes.items[node].self += path->value;
	return node != 0;
}

int pi_tree_build(struct pi_tree *tree, struct pi_scan *scan, struct pi_err *err)
{
	bool grown = pi_vector_extend(&tree->nodes, (size_t)1);
	PI_VECTOR(step_list) threads = { 0 };
	struct pi_path path;
	int rc = 0;

	while (grown && (rc = pi_scan_next(scan, &path, err)) > 0)
		grown = pi_vector_extend(&threads, (size_t)scan->entry.thread_state + 1) &&
			add_path(tree, &path, &threads.items[scan->entry.thread_state]);
	for (size_t i = 0; i < threads.count; i++)
		free(threads.items[i].items);
	free(threads.items);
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

int pi_tree_build_callees(struct pi_tree *callees, const struct pi_tree *tree,
			  const struct pi_labels *labels, const char *name, struct pi_err *err)
{
	PI_CLEANUP(free) uint32_t *copies = calloc(tree->nodes.count, sizeof(*copies));
	bool grown = copies && pi_vector_extend(&callees->nodes, (size_t)1);

	for (uint32_t i = 1; grown && i < tree->nodes.count; i++) {
		const struct pi_node *node = &tree->nodes.items[i];

		if (!copies[node->parent] && pi_label(labels, node->label)->name != name)
			continue;
		copies[i] = pi_tree_child(callees, copies[node->parent], node->label);
		grown = copies[i] != 0;
		callees->nodes.items[copies[i]].self += node->self;
	}
	pi_index_clear(&callees->index);
	return grown ? 0 : pi_tree_cannot_grow(callees, err);
}
