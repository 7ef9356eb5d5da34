/* The shortest paths from the roots to the findings, by a breadth-first search. */
#include "read/heap/analysis.h"

/* Leaves in `from` the object before each one; a root has itself. It ends when all are found. */
static void search(const struct pi_heap_analysis *analysis, const struct pi_heap_graph *graph,
		   uint32_t *from, uint32_t *queue)
{
	size_t head = 0, tail = 0;

	for (size_t i = 0; i < graph->roots.count; i++) {
		uint32_t root = graph->roots.items[i].object;
		from[root] = queue[tail++] = root;
	}
	for (size_t i = 0; i < analysis->findings.count; i++)
		while (!from[analysis->findings.items[i].object] && head < tail) {
			const uint32_t *edges;
			uint32_t object = queue[head++];
			uint32_t count = pi_heap_edges(graph, object, &edges);
			for (uint32_t j = 0; j <= count; j++) {
				uint32_t target = j < count
							  ? edges[j]
							  : pi_heap_class_of(graph, object)->object;
				if (target && !from[target]) {
					from[target] = object;
					queue[tail++] = target;
				}
			}
		}
}

static void name_edge(const struct pi_heap_graph *graph, uint32_t holder, uint32_t object,
		      struct pi_heap_step *step)
{
	const uint32_t *edges;
	uint32_t count = pi_heap_edges(graph, holder, &edges), i = 0;

	while (i < count && edges[i] != object)
		i++;
	if (i == count)
		step->field = "<class>";
	else if (graph->objects[holder].shape == PI_SHAPE_INSTANCE)
		step->field = pi_heap_class_of(graph, holder)->slots[i].name;
	else if (graph->objects[holder].shape == PI_SHAPE_CLASS)
		step->field = graph->classes.items[graph->objects[holder].data].edge_names[i];
	else
		step->index = i;
}

static struct pi_heap_step describe(const struct pi_heap_graph *graph, uint32_t holder,
				    uint32_t object)
{
	struct pi_heap_object packed = graph->objects[object];
	struct pi_heap_step step = {
		.id = pi_numbering_id(&graph->numbering, object),
		.is_class = packed.shape == PI_SHAPE_CLASS,
		.is_array = packed.shape == PI_SHAPE_OBJECTS || packed.shape == PI_SHAPE_PRIMITIVES,
	};

	step.name = graph->classes.items[step.is_class ? packed.data : packed.class].name;
	if (step.is_array)
		step.length = pi_heap_length(graph, object);
	if (holder != object)
		name_edge(graph, holder, object, &step);
	return step;
}

static void trace(struct pi_heap_finding *finding, const struct pi_heap_graph *graph,
		  const uint32_t *from)
{
	uint32_t length = 1, object = finding->object;

	for (; from[object] != object; object = from[object])
		length++;
	for (size_t i = 0; i < graph->roots.count; i++)
		if (graph->roots.items[i].object == object)
			finding->root = graph->roots.items[i];
	finding->step_count = PI_MIN(length, (uint32_t)PI_HEAP_PATH_STEPS);
	finding->steps_left_out = length - finding->step_count;
	for (object = finding->object; length-- > 0; object = from[object])
		if (length < PI_HEAP_PATH_STEPS / 2)
			finding->steps[length] = describe(graph, from[object], object);
		else if (length >= PI_HEAP_PATH_STEPS / 2 + finding->steps_left_out)
			finding->steps[length - finding->steps_left_out] =
				describe(graph, from[object], object);
}

bool pi_heap_trace_paths(struct pi_heap_analysis *analysis, const struct pi_heap_graph *graph)
{
	PI_CLEANUP(free) uint32_t *from = calloc(graph->end, sizeof(*from));
	PI_CLEANUP(free) uint32_t *queue = calloc(graph->end, sizeof(*queue));

	if (!from || !queue)
		return false;
	search(analysis, graph, from, queue);
	for (size_t i = 0; i < analysis->findings.count; i++)
		trace(&analysis->findings.items[i], graph, from);
	return true;
}
