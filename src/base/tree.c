#include "base/tree.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/util.h"

#define MAX_NODES (1u << 27)
#define MAX_LEAD ((1u << 29) - 1)

/* Most of a deep tree is chains that one sample added, where each node directly follows its parent.
 * Those need no index entry, and are read in memory order. 0 if the tree cannot grow. */
static inline uint32_t find_or_add(struct pi_tree *tree, uint32_t parent, uint32_t label,
				   uint64_t hash)
{
	const struct pi_node *nodes = tree->nodes.items;
	uint32_t added = (uint32_t)tree->nodes.count;

	if (parent + 1 < added) {
		if (nodes[parent + 1].parent == parent && nodes[parent + 1].label == label)
			return parent + 1;

		struct pi_index_search search = pi_index_search(&tree->index, hash);
		for (uint32_t node; (node = pi_index_next(&search));)
			if (nodes[node].parent == parent && nodes[node].label == label)
				return node;
	}
	if (added == (tree->max_nodes ?: MAX_NODES) ||
	    !pi_vector_reserve(&tree->nodes, (size_t)added + 1) ||
	    (parent + 1 < added && !pi_index_add(&tree->index, hash, added)))
		return 0;
	tree->nodes.items[tree->nodes.count++] = (struct pi_node){ parent, label, 0 };
	return added;
}

uint32_t pi_tree_child(struct pi_tree *tree, uint32_t parent, uint32_t label)
{
	return find_or_add(tree, parent, label,
			   pi_hash_mix((uintptr_t)tree, (uint64_t)parent << 32 | label));
}

/* The time goes into waiting for memory. A hash of the labels so far, unlike the parent's number,
 * is known before the descent, so all steps' slots and then their nodes can be fetched together. */
static void fetch_ahead(const struct pi_tree *tree, struct pi_tree_step *steps, size_t kept,
			size_t depth)
{
	uint64_t hash = kept ? steps[kept - 1].hash : (uintptr_t)tree;

	for (size_t i = kept; i < depth; i++) {
		steps[i].hash = hash = pi_hash_mix(hash, steps[i].label);
		if (tree->index.count > 0)
			__builtin_prefetch(&tree->index.slots[hash & (tree->index.capacity - 1)]);
	}
	for (size_t i = kept; i < depth; i++) {
		struct pi_index_search search = pi_index_search(&tree->index, steps[i].hash);
		__builtin_prefetch(&tree->nodes.items[pi_index_next(&search)]);
	}
}

uint32_t pi_tree_descend(struct pi_tree *tree, struct pi_tree_step *steps, size_t kept,
			 size_t depth)
{
	uint32_t node = kept ? steps[kept - 1].node : 0;

	fetch_ahead(tree, steps, kept, depth);
	for (size_t i = kept; i < depth; i++) {
		node = steps[i].node = find_or_add(tree, node, steps[i].label, steps[i].hash);
		if (node == 0)
			return 0;
		if (node < tree->votes.count)
			__builtin_prefetch(&tree->votes.items[node]);
	}
	return node;
}

int pi_tree_cannot_grow(const struct pi_tree *tree, struct pi_err *err)
{
	if (tree->nodes.count == MAX_NODES)
		return pi_fail(err, E2BIG,
			       "the call tree has more than %u nodes; filter the samples",
			       MAX_NODES);
	return pi_fail(err, ENOMEM, "out of memory");
}

/* The majority vote of Boyer and Moore, which needs no count for each mode. */
void pi_tree_vote(struct pi_vote *vote, unsigned mode, uint64_t weight)
{
	weight = PI_MIN(weight, MAX_LEAD);
	if (vote->mode == mode)
		vote->lead = PI_MIN(vote->lead + weight, MAX_LEAD);
	else if (vote->lead >= weight)
		vote->lead -= weight;
	else
		*vote = (struct pi_vote){ .mode = mode, .lead = weight - vote->lead };
}

uint64_t *pi_tree_totals(const struct pi_tree *tree)
{
	uint64_t *totals = reallocarray(NULL, tree->nodes.count, sizeof(*totals));

	if (!totals)
		return NULL;
	for (size_t i = 0; i < tree->nodes.count; i++)
		totals[i] = tree->nodes.items[i].self;
	for (size_t i = tree->nodes.count; i-- > 1;)
		totals[tree->nodes.items[i].parent] += totals[i];
	return totals;
}

void pi_tree_clear(struct pi_tree *tree)
{
	free(tree->nodes.items);
	free(tree->votes.items);
	pi_index_clear(&tree->index);
	*tree = (struct pi_tree){ 0 };
}
