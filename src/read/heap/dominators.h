/* dominators.h: the tree in which each object is below the last one that all paths from the roots
 * to it go through. What is below an object would be freed with it: that is its retained size. */
#ifndef PI_READ_HEAP_DOMINATORS_H
#define PI_READ_HEAP_DOMINATORS_H

#include "read/heap/graph.h"

/* Node 0 stands for all roots. A node's number is above its parent's and its elder siblings'. */
struct pi_dominators {
	uint32_t count;
	uint32_t *object;
	uint32_t *child; /* the first, or 0 */
	uint32_t *next;	 /* the next sibling; of the last, the parent */
	uint64_t *retained;
};

/* False when memory is out. Clear it in any case. */
bool pi_dominators_build(struct pi_dominators *tree, const struct pi_heap_graph *graph);
void pi_dominators_clear(struct pi_dominators *tree);

/* Or 0. */
static inline uint32_t pi_dominators_sibling(const struct pi_dominators *tree, uint32_t node)
{
	return tree->next[node] > node ? tree->next[node] : 0;
}

/* The node after this one in a walk of all that is below `top`, or 0. */
static inline uint32_t pi_dominators_step(const struct pi_dominators *tree, uint32_t top,
					  uint32_t node)
{
	if (tree->child[node])
		return tree->child[node];
	while (node != top && tree->next[node] < node)
		node = tree->next[node];
	return node == top ? 0 : tree->next[node];
}

#endif
