#include "read/interchange/size_limit.h"

#include <math.h>

#define MEGABYTE ((double)(1 << 20))

uint64_t *pi_stack_sizes(const struct pi_tree *tree, pi_frame_size *frame_size, const void *context)
{
	const struct pi_node *nodes = tree->nodes.items;
	uint64_t *sizes = calloc(tree->nodes.count + 1, sizeof(*sizes));

	for (size_t i = 1; sizes && i < tree->nodes.count; i++)
		sizes[i] = sizes[nodes[i].parent] + frame_size(context, nodes[i].label);
	return sizes;
}

int pi_check_export_size(const struct pi_scan *scan, double bytes, struct pi_err *err)
{
	double limit = (double)(scan->query.max_export_bytes ?: PI_DEFAULT_EXPORT_BYTES);

	if (bytes <= limit)
		return 0;
	return pi_fail(err, EFBIG,
		       "in this format its stacks would take about %.0f MB, and the limit is %g "
		       "MB; choose fewer with --thread, --from and --to, export html, which "
		       "stores what they share once, or raise --max-size",
		       ceil(bytes / MEGABYTE), limit / MEGABYTE);
}

int pi_check_tree_size(const struct pi_scan *scan, const struct pi_tree *tree,
		       pi_frame_size *frame_size, const void *context, struct pi_err *err)
{
	PI_CLEANUP(free) uint64_t *sizes = pi_stack_sizes(tree, frame_size, context);
	double bytes = 0;

	if (!sizes)
		return pi_fail(err, ENOMEM, "out of memory");
	for (size_t i = 1; i < tree->nodes.count; i++)
		bytes += tree->nodes.items[i].self > 0 ? (double)sizes[i] : 0;
	return pi_check_export_size(scan, bytes, err);
}

uint64_t pi_varint_frame_size(const void *context, uint32_t label)
{
	return *(const unsigned *)context + (unsigned)(31 - __builtin_clz(label | 1)) / 7 + 1;
}
