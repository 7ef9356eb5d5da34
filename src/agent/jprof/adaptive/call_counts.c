#include "agent/jprof/adaptive/call_counts.h"

#include "calltree/profile.h"

struct open_node {
	uint32_t method;
	struct pi_method_use use;
};

struct census {
	pi_method_uses *uses;
	uint64_t brief_ns;
	PI_VECTOR(struct open_node) path;
};

static void close_nodes(struct census *census, size_t depth)
{
	while (census->path.count > depth) {
		const struct open_node *node = &census->path.items[--census->path.count];
		if (census->path.count > 0 &&
		    node->use.ns < node->use.calls * (int64_t)census->brief_ns)
			census->path.items[census->path.count - 1].use.ns += node->use.ns;
		if (node->method < census->uses->count) {
			census->uses->items[node->method].calls += node->use.calls;
			census->uses->items[node->method].ns += node->use.ns;
		}
	}
}

static bool add_node(void *context, const struct pi_call_visit *visit)
{
	struct census *census = context;
	uint64_t amounts[PI_SOURCES], removed[PI_SOURCES];

	pi_call_amounts(&pi_collection.setup, visit, amounts, removed);
	close_nodes(census, visit->depth);

	struct open_node node = { visit->node->method & ~PI_TALLIED,
				  { (int64_t)visit->node->calls,
				    (int64_t)pi_call_time(&pi_collection.setup, amounts) } };
	return pi_vector_push(&census->path, node);
}

bool pi_take_method_census(pi_method_uses *uses, uint64_t brief_ns)
{
	struct census census = { .uses = uses, .brief_ns = brief_ns };
	size_t methods = pi_call_methods_end(&pi_collection.methods);
	pi_flow_list flows = { 0 };

	uses->count = 0;

	bool done = pi_vector_extend(uses, methods) && pi_flows_list(NULL, &flows);
	for (size_t i = 0; i < flows.count && done; i++) {
		done = pi_call_walk(&pi_collection.space, &flows.items[i]->thread.tree, add_node,
				    &census);
		close_nodes(&census, 0);
	}
	free(flows.items);
	free(census.path.items);
	return done;
}
