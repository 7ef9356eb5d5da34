/* Where in the dominator tree the memory gathers, and what is there. */
#include "read/heap/analysis.h"

/* A finding has at least this part of the heap. */
#define SMALLEST_PART 1000
#define DEEPEST_DESCENT 32

struct candidate {
	uint32_t node;	 /* the largest */
	uint32_t parent; /* of several */
	uint64_t count, retained;
};

struct finder {
	const struct pi_heap_graph *graph;
	const struct pi_dominators *tree;
	uint64_t least;
	struct candidate best[PI_HEAP_MOST_FINDINGS];
	size_t count;
};

static uint32_t class_at(const struct finder *finder, uint32_t node)
{
	return finder->graph->objects[finder->tree->object[node]].class;
}

static unsigned shape_at(const struct finder *finder, uint32_t node)
{
	return finder->graph->objects[finder->tree->object[node]].shape;
}

static void offer(struct finder *finder, struct candidate candidate)
{
	size_t place = finder->count;

	if (place < PI_COUNT(finder->best))
		finder->count++;
	else if (finder->best[--place].retained >= candidate.retained)
		return;
	for (; place > 0 && finder->best[place - 1].retained < candidate.retained; place--)
		finder->best[place] = finder->best[place - 1];
	finder->best[place] = candidate;
}

static void offer_node(struct finder *finder, uint32_t node)
{
	offer(finder, (struct candidate){ node, 0, 1, finder->tree->retained[node] });
}

/* Each field of an object is a place of its own, but the elements of an array belong together
 * unless one dwarfs the rest. So do the links of a list or tree, which have their parent's
 * class. */
static bool stands_out(const struct finder *finder, uint32_t parent, uint32_t child)
{
	const uint64_t *retained = finder->tree->retained;

	if (parent == 0 || retained[child] < finder->least)
		return retained[child] >= finder->least;
	return class_at(finder, child) != class_at(finder, parent) &&
	       (shape_at(finder, parent) != PI_SHAPE_OBJECTS ||
		retained[child] >= retained[parent] / 2);
}

/* Objects that do not stand out count by class. Often several collections hold each of them. */
static bool offer_groups(struct finder *finder, uint32_t parent)
{
	const struct pi_dominators *tree = finder->tree;
	size_t classes = finder->graph->classes.count;
	PI_CLEANUP(free) struct candidate *groups = calloc(classes, sizeof(*groups));

	if (!groups)
		return false;
	for (uint32_t node = tree->child[parent]; node; node = pi_dominators_sibling(tree, node)) {
		struct candidate *group = &groups[class_at(finder, node)];
		if (stands_out(finder, parent, node))
			continue;
		if (group->count++ == 0 || tree->retained[node] > tree->retained[group->node])
			group->node = node;
		group->retained += tree->retained[node];
		group->parent = parent;
	}
	for (size_t i = 0; i < classes; i++)
		if (groups[i].retained >= finder->least)
			offer(finder, groups[i]);
	return true;
}

/* Memory does not gather in a class, nor in an object that passes most of it on to a few others. */
static bool descend(struct finder *finder, uint32_t node, unsigned depth)
{
	const struct pi_dominators *tree = finder->tree;
	uint64_t passed_on = 0;

	for (uint32_t child = tree->child[node]; child; child = pi_dominators_sibling(tree, child))
		if (stands_out(finder, node, child))
			passed_on += tree->retained[child];

	bool gathers = node && passed_on <= tree->retained[node] / 2 &&
		       !(passed_on && shape_at(finder, node) == PI_SHAPE_CLASS);
	if (gathers || depth == DEEPEST_DESCENT) {
		offer_node(finder, node);
		return true;
	}
	for (uint32_t child = tree->child[node]; child; child = pi_dominators_sibling(tree, child))
		if (stands_out(finder, node, child) && !descend(finder, child, depth + 1))
			return false;
	return tree->retained[node] - passed_on < finder->least || offer_groups(finder, node);
}

static bool find_asked(struct finder *finder, const struct pi_heap_query *query)
{
	const struct pi_heap_graph *graph = finder->graph;
	uint32_t object = pi_numbering_find(&graph->numbering, query->id, &(size_t){ 0 });
	PI_CLEANUP(free) bool *is_asked = calloc(graph->classes.count, sizeof(*is_asked));

	if (!is_asked)
		return false;
	for (size_t i = 0; i < graph->classes.count && query->class_name; i++)
		is_asked[i] = strcmp(graph->classes.items[i].name, query->class_name) == 0;
	for (uint32_t node = 1; node < finder->tree->count; node++)
		if (finder->tree->object[node] == object || is_asked[class_at(finder, node)])
			offer_node(finder, node);
	return true;
}

static void count_below(const struct finder *finder, uint32_t top, struct pi_heap_row *rows)
{
	for (uint32_t node = top; node; node = pi_dominators_step(finder->tree, top, node)) {
		struct pi_heap_row *row = &rows[class_at(finder, node)];
		row->count++;
		row->bytes += pi_heap_size(finder->graph, finder->tree->object[node]);
	}
}

static void list_contents(const struct finder *finder, const struct candidate *candidate,
			  struct pi_heap_row *rows, struct pi_heap_row *contents)
{
	const struct pi_dominators *tree = finder->tree;
	size_t classes = finder->graph->classes.count;

	memset(rows, 0, classes * sizeof(*rows));
	if (candidate->count == 1)
		count_below(finder, candidate->node, rows);
	for (uint32_t node = tree->child[candidate->parent]; node && candidate->count > 1;
	     node = pi_dominators_sibling(tree, node))
		if (!stands_out(finder, candidate->parent, node) &&
		    class_at(finder, node) == class_at(finder, candidate->node))
			count_below(finder, node, rows);
	for (size_t i = 0; i < classes; i++) {
		struct pi_heap_row row = rows[i];
		row.name = finder->graph->classes.items[i].name;
		for (int place = 0; place < PI_HEAP_CONTENTS; place++)
			if (row.bytes > contents[place].bytes) {
				struct pi_heap_row displaced = contents[place];
				contents[place] = row;
				row = displaced;
			}
	}
}

bool pi_heap_find(struct pi_heap_analysis *analysis, const struct pi_heap_graph *graph,
		  const struct pi_dominators *tree, const struct pi_heap_query *query)
{
	struct finder finder = { graph, tree, .least = tree->retained[0] / SMALLEST_PART + 1 };
	PI_CLEANUP(free) struct pi_heap_row *rows = calloc(graph->classes.count, sizeof(*rows));
	bool is_asked = query->class_name || query->id;

	if (!rows || !(is_asked ? find_asked(&finder, query) : descend(&finder, 0, 0)) ||
	    !pi_vector_extend(&analysis->findings, finder.count))
		return false;
	for (size_t i = 0; i < finder.count; i++) {
		struct pi_heap_finding *finding = &analysis->findings.items[i];
		finding->object = tree->object[finder.best[i].node];
		finding->count = finder.best[i].count;
		finding->retained = finder.best[i].retained;
		list_contents(&finder, &finder.best[i], rows, finding->contents);
	}
	return true;
}
