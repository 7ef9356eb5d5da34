/* Lengauer and Tarjan's algorithm with path compression, which takes O(m log n) on any graph. Nodes
 * are numbered in the order of a depth-first search. Memory is the limit on large dumps, so arrays
 * are reused, and only the edges that lead back to a lower number are stored. */
#include "read/heap/dominators.h"

struct back_edge {
	uint32_t from, next;
};

struct visit {
	uint32_t object, next_edge;
};

struct work {
	const struct pi_heap_graph *graph;
	uint32_t count;
	uint32_t *number;   /* by object; 0 if it was not reached */
	uint32_t *ancestor; /* the parent, until paths are compressed */
	uint32_t *semi;
	uint32_t *label; /* until the node's turn: its first back edge */
	uint32_t *idom;	 /* until its turn: the head of its bucket; then a link in another's */
	PI_VECTOR(struct back_edge) back_edges;
	PI_VECTOR(struct visit) visits;
	PI_VECTOR(uint32_t) path;
};

static bool enter(struct work *work, uint32_t object, uint32_t parent)
{
	uint32_t node = work->number[object] = work->count++;

	work->ancestor[node] = work->semi[node] = parent;
	return pi_vector_push(&work->visits, (struct visit){ object, 0 });
}

static bool note_edge(struct work *work, uint32_t from, uint32_t to)
{
	if (from <= to) {
		work->semi[to] = PI_MIN(work->semi[to], from);
		return true;
	}
	if (work->semi[to] == 0)
		return true; /* it cannot get lower */
	if (work->back_edges.count == UINT32_MAX ||
	    !pi_vector_push(&work->back_edges, (struct back_edge){ from, work->label[to] }))
		return false;
	work->label[to] = (uint32_t)work->back_edges.count;
	return true;
}

/* Follows the edges of the deepest object, up to the first new one. Those to roots do not
 * matter. */
static bool advance(struct work *work)
{
	const struct pi_heap_graph *graph = work->graph;
	struct visit *visit = &work->visits.items[work->visits.count - 1];
	const uint32_t *edges;
	uint32_t count = pi_heap_edges(graph, visit->object, &edges);
	uint32_t node = work->number[visit->object];

	for (uint32_t i = visit->next_edge; i <= count; i++) {
		uint32_t target =
			i < count ? edges[i] : pi_heap_class_of(graph, visit->object)->object;
		if (!target || graph->objects[target].is_root)
			continue;
		if (!work->number[target]) {
			visit->next_edge = i + 1;
			return enter(work, target, node);
		}
		if (!note_edge(work, node, work->number[target]))
			return false;
	}
	work->visits.count--;
	return true;
}

static bool search(struct work *work)
{
	bool done = true;

	for (size_t i = 0; i < work->graph->roots.count && done; i++) {
		done = enter(work, work->graph->roots.items[i].object, 0);
		while (done && work->visits.count > 0)
			done = advance(work);
	}
	free(work->visits.items);
	return done;
}

/* Of the nodes after `turn` on the path up from this one, that with the least semidominator. */
static uint32_t evaluate(struct work *work, uint32_t node, uint32_t turn)
{
	uint32_t *ancestor = work->ancestor, *label = work->label;
	size_t depth = 0;

	for (; ancestor[node] > turn; node = ancestor[node])
		work->path.items[depth++] = node;
	while (depth > 0) {
		uint32_t below = work->path.items[--depth];
		if (work->semi[label[node]] < work->semi[label[below]])
			label[below] = label[node];
		ancestor[below] = ancestor[node];
		node = below;
	}
	return label[node];
}

static void empty_bucket(struct work *work, uint32_t turn)
{
	for (uint32_t node = work->idom[turn], next; node; node = next) {
		uint32_t least = evaluate(work, node, turn);
		next = work->idom[node];
		work->idom[node] = work->semi[least] < turn ? least : turn;
	}
}

static void find_dominators(struct work *work)
{
	uint32_t *semi = work->semi, *idom = work->idom;

	for (uint32_t turn = work->count - 1; turn > 0; turn--) {
		empty_bucket(work, turn);
		for (uint32_t i = work->label[turn]; i; i = work->back_edges.items[i - 1].next) {
			uint32_t least = evaluate(work, work->back_edges.items[i - 1].from, turn);
			semi[turn] = PI_MIN(semi[turn], semi[least]);
		}
		work->label[turn] = turn;
		if (semi[turn] == work->ancestor[turn] || semi[turn] == 0) {
			idom[turn] = semi[turn];
		} else {
			idom[turn] = idom[semi[turn]];
			idom[semi[turn]] = turn;
		}
	}
	for (uint32_t node = 1; node < work->count; node++)
		if (idom[node] != semi[node])
			idom[node] = idom[idom[node]];
}

static void add_up(struct pi_dominators *tree, const struct pi_heap_graph *graph)
{
	for (uint32_t node = tree->count - 1; node > 0; node--) {
		uint32_t parent = tree->next[node];
		tree->retained[node] += pi_heap_size(graph, tree->object[node]);
		tree->retained[parent] += tree->retained[node];
		tree->next[node] = tree->child[parent] ?: parent;
		tree->child[parent] = node;
	}
}

static uint32_t *new_array(size_t count)
{
	return calloc(count, sizeof(uint32_t));
}

bool pi_dominators_build(struct pi_dominators *tree, const struct pi_heap_graph *graph)
{
	struct work work = {
		.graph = graph,
		.count = 1,
		.number = new_array(graph->end),
		.ancestor = new_array(graph->end),
		.semi = new_array(graph->end),
		.label = new_array(graph->end),
		.idom = new_array(graph->end),
	};
	/* Only as much of the path is touched as the search went deep. */
	bool done = work.number && work.ancestor && work.semi && work.label && work.idom &&
		    search(&work) && pi_vector_reserve(&work.path, work.count);

	if (done)
		find_dominators(&work);
	free(work.path.items);
	free(work.back_edges.items);
	free(work.label);
	*tree = (struct pi_dominators){ work.count, work.semi, work.ancestor, work.idom, NULL };
	for (uint32_t object = 1; object < graph->end && done; object++)
		if (work.number[object])
			tree->object[work.number[object]] = object;
	free(work.number);
	if (!done || !(tree->retained = calloc(tree->count, sizeof(*tree->retained))))
		return false;
	memset(tree->child, 0, tree->count * sizeof(*tree->child));
	add_up(tree, graph);
	return true;
}

void pi_dominators_clear(struct pi_dominators *tree)
{
	free(tree->object);
	free(tree->child);
	free(tree->next);
	free(tree->retained);
	*tree = (struct pi_dominators){ 0 };
}
