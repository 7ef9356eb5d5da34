#include "agent/jprof/adaptive/call_counts.h"

#include "calltree/profile.h"

struct open_node {
	uint32_t method;
	struct pi_method_use use;
};

struct counting {
	pi_method_uses *uses;
	uint64_t brief_ns;
	PI_VECTOR(struct open_node) path;
};

static void close_nodes(struct counting *counting, size_t depth)
{
	while (counting->path.count > depth) {
		const struct open_node *node = &counting->path.items[--counting->path.count];
		if (counting->path.count > 0 &&
		    node->use.ns < node->use.calls * (int64_t)counting->brief_ns)
			counting->path.items[counting->path.count - 1].use.ns += node->use.ns;
		if (node->method < counting->uses->count) {
			counting->uses->items[node->method].calls += node->use.calls;
			counting->uses->items[node->method].ns += node->use.ns;
		}
	}
}

static bool add_node(void *context, const struct pi_call_visit *visit)
{
	struct counting *counting = context;
	uint64_t amounts[PI_SOURCES], removed[PI_SOURCES];

	pi_call_amounts(&pi_collection.setup, visit, amounts, removed);
	close_nodes(counting, visit->depth);

	struct open_node node = { visit->node->method & ~PI_TALLIED,
				  { (int64_t)visit->node->calls,
				    (int64_t)pi_call_time(&pi_collection.setup, amounts) } };
	return pi_vector_push(&counting->path, node);
}

bool pi_count_method_uses(pi_method_uses *uses, uint64_t brief_ns)
{
	struct counting counting = { .uses = uses, .brief_ns = brief_ns };
	size_t methods = pi_call_methods_end(&pi_collection.methods);
	pi_call_state_list states = { 0 };

	uses->count = 0;

	bool done = pi_vector_extend(uses, methods) && pi_call_states_list(NULL, &states);
	for (size_t i = 0; i < states.count && done; i++) {
		done = pi_call_walk(&pi_collection.space, &states.items[i]->thread.tree, add_node,
				    &counting);
		close_nodes(&counting, 0);
	}
	free(states.items);
	free(counting.path.items);
	return done;
}
