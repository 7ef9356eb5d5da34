/* size_limit.h: most formats spell out each stack from its root. A recording stores only what has
 * changed, so a small one with deep stacks can make a huge export. */
#ifndef PI_READ_INTERCHANGE_SIZE_LIMIT_H
#define PI_READ_INTERCHANGE_SIZE_LIMIT_H

#include "read/query/tree.h"

#define PI_DEFAULT_EXPORT_BYTES ((uint64_t)2 << 30)

/* The bytes that a format takes for a frame, about. */
typedef uint64_t pi_frame_size(const void *context, uint32_t label);

/* The bytes of each node's whole stack, for the caller to free. NULL when memory is out. */
uint64_t *pi_stack_sizes(const struct pi_tree *tree, pi_frame_size *frame_size,
			 const void *context);

/* Fails if stacks of that size are more than the scan's query allows. */
PI_MUST_CHECK int pi_check_export_size(const struct pi_scan *scan, double bytes,
				       struct pi_err *err);

/* Checks the size for a format that has each of the tree's stacks once. */
PI_MUST_CHECK int pi_check_tree_size(const struct pi_scan *scan, const struct pi_tree *tree,
				     pi_frame_size *frame_size, const void *context,
				     struct pi_err *err);

/* The size of the label as a varint, plus the unsigned number that `context` points to. */
pi_frame_size pi_varint_frame_size;

#endif
