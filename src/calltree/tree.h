/*
 * tree.h: exact call trees. Each is changed by one thread, and may be read by another meanwhile.
 *
 * All trees lie in one mapping and refer to its parts by offset. The probes in
 * src/agent/jprof/probes/PinspectProbe.java read the same layout, so a node's first fields are
 * fixed.
 */
#ifndef PI_CALLTREE_TREE_H
#define PI_CALLTREE_TREE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "base/util.h"

#define PI_DEFAULT_TREE_MB 512
#define PI_LARGEST_TREE_MB 1536

struct pi_call_node {
	uint32_t method; /* 0 for a root */
	uint32_t parent;
	/* The offset of an open-addressed table of children, and in the upper half its mask. One
	 * word, so that a reader never pairs a table with another's mask. 0 is a table too, an
	 * empty one, since the mapping starts with zeros. */
	_Atomic uint64_t children;
	uint64_t calls;
	uint64_t values[]; /* its own share of each source in use; then, for TSNODES, its birth */
};

struct pi_call_space {
	char *base;
	size_t size;	   /* of the mapping */
	size_t start, cap; /* trees lie between these; folded nodes also beyond */
	_Atomic size_t used;
	uint32_t value_count;
};

struct pi_call_tree {
	uint32_t root;
	uint32_t folded; /* once the space is full, new paths are counted below this, by method */
	uint32_t next, end, chunk_size;
	bool folds;
};

/* The first `prefix` bytes, at least 8, are the caller's, but for the first 8, which stay 0. */
PI_MUST_CHECK int pi_call_space_map(struct pi_call_space *space, size_t prefix, size_t cap_bytes,
				    struct pi_err *err);

/* Forgets all trees and gives their memory back. The cap stays within what was mapped. */
void pi_call_space_reset(struct pi_call_space *space, size_t cap_bytes, uint32_t value_count);
void pi_call_space_unmap(struct pi_call_space *space);

/* The offset of zeroed memory, which may lie beyond the cap, or 0. Safe from any thread. */
uint32_t pi_call_space_take(struct pi_call_space *space, size_t size);

static inline struct pi_call_node *pi_call_node(const struct pi_call_space *space, uint32_t offset)
{
	return (struct pi_call_node *)(space->base + offset);
}

static inline uint32_t pi_call_node_size(const struct pi_call_space *space)
{
	return sizeof(struct pi_call_node) + space->value_count * sizeof(uint64_t);
}

/* False if there is no room even for a root. */
bool pi_call_tree_plant(struct pi_call_space *space, struct pi_call_tree *tree);

/* The child for that method, or 0. */
static inline uint32_t pi_call_find(const struct pi_call_space *space, uint32_t parent,
				    uint32_t method)
{
	uint64_t children =
		atomic_load_explicit(&pi_call_node(space, parent)->children, memory_order_relaxed);
	const uint32_t *table = (const uint32_t *)(space->base + (uint32_t)children);
	uint32_t mask = (uint32_t)(children >> 32);

	for (uint32_t i = 0; i <= mask; i++) {
		uint32_t child = table[(method + i) & mask];
		if (!child || pi_call_node(space, child)->method == method)
			return child;
	}
	return 0;
}

/* The node to count a call in when pi_call_find() has none. Never 0. */
uint32_t pi_call_add(struct pi_call_space *space, struct pi_call_tree *tree, uint32_t parent,
		     uint32_t method);

struct pi_call_visit {
	const struct pi_call_node *node;
	uint32_t depth;	  /* 0 for the root */
	uint64_t callees; /* the calls that it made */
	uint64_t tallied; /* those of them that were only counted */
};

/* The child in that slot of the parent's `children`, or 0. Adds its calls to the parent's visit. */
uint32_t pi_call_child(const struct pi_call_space *space, const struct pi_call_tree *tree,
		       uint32_t parent, uint64_t children, uint32_t slot,
		       struct pi_call_visit *visit);

/* In pre-order, children in the order of their first call. False if `visit` was, or no memory. */
bool pi_call_walk(const struct pi_call_space *space, const struct pi_call_tree *tree,
		  bool (*visit)(void *context, const struct pi_call_visit *visit), void *context);

#endif
