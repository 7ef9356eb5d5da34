/* The first pass over a dump finds the names, classes and addresses; the second, the references. */
#include "read/heap/graph.h"

#include "base/text.h"
#include "read/heap/classes.h"
#include "read/heap/hidden_fields.h"

/* Names longer than this are cut. */
#define LONGEST_NAME 1024u
#define MOST_OBJECTS (UINT32_MAX - 2)
#define MOST_EDGES (UINT32_MAX - 2)

struct frame {
	const char *method;
	uint32_t class;
};

struct loader {
	struct pi_heap_graph *graph;
	struct pi_hprof_place place;
	struct pi_hprof hprof;
	struct pi_map class_by_serial, frame_by_id;
	struct pi_map frame_by_place; /* by thread and depth */
	uint64_t id_bits;
	size_t near_object, near_target;
};

static int enough(bool has_memory, struct pi_err *err)
{
	return has_memory ? 0 : pi_fail(err, ENOMEM, "out of memory");
}

static bool put(struct pi_map *map, uint64_t key, void *pointer)
{
	struct pi_map_slot *slot = pi_map_put(map, key);

	if (slot)
		slot->pointer = pointer;
	return slot || key == 0;
}

static bool note_string(struct loader *loader, const struct pi_hprof_item *item)
{
	char text[PI_TEXT_GROWTH * LONGEST_NAME];
	size_t size = PI_MIN(item->payload_size, LONGEST_NAME);
	const char *bytes = (const char *)pi_heap_input_take(&loader->hprof.input, size);
	char *copy =
		pi_arena_string(&loader->graph->arena, text, pi_text_repair(text, bytes, size));

	return copy && put(&loader->graph->strings, item->id, copy);
}

static bool note_class_name(struct loader *loader, const struct pi_hprof_item *item)
{
	struct pi_heap_graph *graph = loader->graph;
	uint32_t class = pi_heap_class_add(graph, item->id);
	struct pi_map_slot *slot = pi_map_put(&loader->class_by_serial, item->serial + UINT64_C(1));

	if (!class || !slot)
		return false;
	slot->number = class;
	return pi_heap_class_set_name(graph, class, pi_heap_string(graph, item->other));
}

static bool note_frame(struct loader *loader, const struct pi_hprof_item *item)
{
	struct pi_map_slot *class =
		pi_map_find(&loader->class_by_serial, item->serial + UINT64_C(1));
	struct frame *frame = pi_arena_alloc(&loader->graph->arena, sizeof(*frame));

	if (!frame || !class)
		return frame != NULL;
	*frame = (struct frame){ pi_heap_string(loader->graph, item->other),
				 (uint32_t)(class->number) };
	return put(&loader->frame_by_id, item->id, frame);
}

static uint64_t frame_place(uint32_t thread, uint32_t depth)
{
	return (uint64_t)thread << 32 | depth;
}

static bool note_stack(struct loader *loader, const struct pi_hprof_item *item)
{
	uint64_t count = PI_MIN(item->count, item->payload_size / loader->hprof.id_size);

	for (uint32_t i = 0; i < count && !loader->hprof.input.failed; i++) {
		void *frame = pi_map_get(&loader->frame_by_id, pi_hprof_id(&loader->hprof));
		if (frame && !put(&loader->frame_by_place, frame_place(item->serial, i), frame))
			return false;
	}
	return true;
}

static bool note_root(struct loader *loader, const struct pi_hprof_item *item)
{
	struct pi_heap_root root = { .id = item->id, .kind = item->root };
	const struct frame *frame =
		pi_map_get(&loader->frame_by_place, frame_place(item->serial, item->count));

	if (item->is_local && frame) {
		root.class_name = loader->graph->classes.items[frame->class].name;
		root.method = frame->method;
	}
	return pi_vector_push(&loader->graph->roots, root);
}

static bool note_class(struct loader *loader, const struct pi_hprof_item *item)
{
	const struct pi_hprof *hprof = &loader->hprof;
	struct pi_heap_graph *graph = loader->graph;
	uint32_t index = pi_heap_class_add(graph, item->id);
	size_t size = hprof->fields.count * sizeof(*hprof->fields.items);
	struct pi_heap_class *class = &graph->classes.items[index];

	if (!index || (size && !(class->fields = pi_arena_alloc(&graph->arena, size))))
		return false;
	if (size)
		memcpy(class->fields, hprof->fields.items, size);
	class->field_count = (uint32_t)hprof->fields.count;
	class->is_dumped = true;
	class->super_id = item->other;
	class->loader_id = hprof->loader;
	return true;
}

static int survey(struct loader *loader, const struct pi_hprof_item *item, struct pi_err *err)
{
	static bool (*const notes[PI_HPROF_PRIMITIVES + 1])(struct loader *,
							    const struct pi_hprof_item *) = {
		[PI_HPROF_STRING] = note_string, [PI_HPROF_CLASS_NAME] = note_class_name,
		[PI_HPROF_FRAME] = note_frame,	 [PI_HPROF_STACK] = note_stack,
		[PI_HPROF_ROOT] = note_root,	 [PI_HPROF_CLASS] = note_class,
	};
	bool is_object = item->kind >= PI_HPROF_CLASS;

	if (item->id == 0 && (is_object || item->kind == PI_HPROF_CLASS_NAME))
		return pi_hprof_damaged(&loader->hprof, "an object has no address", err);
	if (notes[item->kind] && !notes[item->kind](loader, item))
		return enough(false, err);
	if (!is_object)
		return 0;
	loader->id_bits |= item->id;
	return enough(pi_numbering_add(&loader->graph->numbering, item->id, &loader->near_object),
		      err);
}

static int make_room(struct pi_heap_graph *graph, size_t edges, struct pi_err *err)
{
	if (graph->edges.count + edges > MOST_EDGES)
		return pi_fail(err, EFBIG, "the dump has more than 4 billion references");
	return enough(pi_vector_reserve(&graph->edges, graph->edges.count + edges), err);
}

/* HotSpot leaves out some objects that are referred to, such as unused ones of a CDS archive. */
static inline void add_edge(struct loader *loader, uint64_t id)
{
	struct pi_heap_graph *graph = loader->graph;

	graph->edges.items[graph->edges.count++] =
		id ? pi_numbering_find(&graph->numbering, id, &loader->near_target) : 0;
}

static int link_class(struct loader *loader, const struct pi_hprof_item *item, uint32_t object,
		      struct pi_err *err)
{
	static const char *const names[] = { "<superclass>", "<loader>", "<signers>", "<domain>" };
	const struct pi_hprof *hprof = &loader->hprof;
	const uint64_t ids[] = { item->other, hprof->loader, hprof->signers, hprof->domain };
	struct pi_heap_graph *graph = loader->graph;
	uint32_t index = pi_heap_class_find(graph, item->id);
	struct pi_heap_class *class = &graph->classes.items[index];
	size_t most = hprof->fields.count + PI_COUNT(ids);

	class->edge_names = pi_arena_alloc(&graph->arena, most * sizeof(*class->edge_names));

	int rc = enough(class->edge_names, err) ?: make_room(graph, most, err);
	if (rc < 0)
		return rc;
	class->object = object;
	class->first_edge = (uint32_t)graph->edges.count;
	class->edge_count = 0;
	for (size_t i = 0; i < hprof->fields.count; i++) {
		const struct pi_hprof_field *field = &hprof->fields.items[i];
		if (!field->is_static || field->type != PI_HPROF_REFERENCE)
			continue;
		class->edge_names[class->edge_count++] = pi_heap_string(graph, field->name);
		add_edge(loader, field->value);
	}
	for (size_t i = 0; i < PI_COUNT(ids); i++) {
		class->edge_names[class->edge_count++] = names[i];
		add_edge(loader, ids[i]);
	}
	graph->objects[object] =
		(struct pi_heap_object){ graph->class_class, PI_SHAPE_CLASS, false, index };
	return 0;
}

static int link_instance(struct loader *loader, const struct pi_hprof_item *item,
			 struct pi_heap_class *class, struct pi_err *err)
{
	unsigned id_size = loader->hprof.id_size;

	if (item->payload_size != class->record_size)
		return pi_hprof_damaged(&loader->hprof, "an object does not fit its class", err);
	if (item->payload_size > PI_HEAP_INPUT_MOST)
		return pi_fail(err, EFBIG, "an object has more than 1 MB of fields");
	if (!class->slots && !pi_heap_class_make_slots(loader->graph, class, id_size))
		return enough(false, err);
	if (class->may_hide_fields)
		pi_heap_measure_gap(loader->graph, class, item->id);

	const uint8_t *fields = pi_heap_input_take(&loader->hprof.input, item->payload_size);
	int rc = make_room(loader->graph, class->slot_count, err);
	for (uint32_t i = 0; i < class->slot_count && rc == 0; i++)
		add_edge(loader, pi_big_endian(fields + class->slots[i].offset, id_size));
	return rc;
}

static int link_array(struct loader *loader, uint32_t length, struct pi_err *err)
{
	struct pi_heap_graph *graph = loader->graph;
	int rc = make_room(graph, (size_t)length + 1, err);

	if (rc < 0)
		return rc;
	graph->edges.items[graph->edges.count++] = length;
	for (uint32_t i = 0; i < length && !loader->hprof.input.failed; i++)
		add_edge(loader, pi_hprof_id(&loader->hprof));
	return 0;
}

static int link_object(struct loader *loader, const struct pi_hprof_item *item, struct pi_err *err)
{
	struct pi_heap_graph *graph = loader->graph;

	if (item->kind < PI_HPROF_CLASS)
		return 0;

	uint32_t number = pi_numbering_find(&graph->numbering, item->id, &loader->near_object);
	struct pi_heap_object *object = &graph->objects[number];
	uint32_t first = (uint32_t)graph->edges.count;
	if (!number)
		return pi_fail(err, EAGAIN, "the file changed while it was read");
	if (object->class)
		return 0; /* some JVMs write an object twice */
	if (item->kind == PI_HPROF_CLASS)
		return link_class(loader, item, number, err);
	if (item->kind == PI_HPROF_PRIMITIVES) {
		*object = (struct pi_heap_object){ (uint32_t)item->other, PI_SHAPE_PRIMITIVES,
						   false, item->count };
		return 0;
	}

	uint32_t class = pi_heap_class_find(graph, item->other);
	if (!class)
		return pi_hprof_damaged(&loader->hprof, "an object's class is missing", err);
	if (item->kind == PI_HPROF_OBJECTS) {
		*object = (struct pi_heap_object){ class, PI_SHAPE_OBJECTS, false, first + 1 };
		return link_array(loader, item->count, err);
	}
	*object = (struct pi_heap_object){ class, PI_SHAPE_INSTANCE, false, first };
	return link_instance(loader, item, &graph->classes.items[class], err);
}

static int read_pass(struct loader *loader, int fd, bool is_first, struct pi_err *err)
{
	struct pi_hprof_item item;
	unsigned id_size = loader->hprof.id_size;
	int rc = pi_hprof_open(&loader->hprof, fd, loader->place, err);

	if (rc == 0 && !is_first && id_size != loader->hprof.id_size)
		rc = pi_fail(err, EAGAIN, "the file changed while it was read");
	while (rc == 0 && (rc = pi_hprof_next(&loader->hprof, &item, err)) > 0)
		rc = is_first ? survey(loader, &item, err) : link_object(loader, &item, err);
	pi_hprof_close(&loader->hprof);
	return rc;
}

static int prepare(struct loader *loader, struct pi_err *err)
{
	struct pi_heap_graph *graph = loader->graph;

	if (graph->numbering.count > MOST_OBJECTS)
		return pi_fail(err, EFBIG, "the dump has more than 4 billion objects");
	pi_numbering_seal(&graph->numbering);
	graph->time_ms = loader->hprof.time_ms;
	graph->end = (uint32_t)graph->numbering.count + 1;
	graph->objects = calloc(graph->end, sizeof(*graph->objects));
	return enough(graph->objects, err)
	    ?: make_room(graph, 1, err)
	    ?: pi_heap_classes_measure(graph, loader->hprof.id_size, loader->id_bits, err);
}

/* Leaves one entry for each object that is a root. */
static bool settle_roots(struct pi_heap_graph *graph)
{
	size_t kept = 0, near = 0;

	for (size_t i = 0; i < graph->classes.count; i++) {
		const struct pi_heap_class *class = &graph->classes.items[i];
		struct pi_heap_root root = { .id = class->id, .kind = "permanent class" };
		if (pi_heap_class_is_permanent(graph, class) &&
		    !pi_vector_push(&graph->roots, root))
			return false;
	}
	for (size_t i = 0; i < graph->roots.count; i++) {
		struct pi_heap_root root = graph->roots.items[i];
		root.object = pi_numbering_find(&graph->numbering, root.id, &near);
		if (!root.object || graph->objects[root.object].is_root)
			continue;
		graph->objects[root.object].is_root = true;
		graph->roots.items[kept++] = root;
	}
	graph->roots.count = kept;
	return true;
}

int pi_heap_graph_read(struct pi_heap_graph *graph, int fd, struct pi_hprof_place place,
		       struct pi_err *err)
{
	struct loader loader = { .graph = graph, .place = place };
	int rc = enough(pi_heap_classes_begin(graph), err) ?: read_pass(&loader, fd, true, err);

	pi_map_clear(&loader.class_by_serial);
	pi_map_clear(&loader.frame_by_id);
	pi_map_clear(&loader.frame_by_place);
	rc = rc ?: prepare(&loader, err) ?: read_pass(&loader, fd, false, err);
	pi_heap_add_hidden_fields(graph);
	return rc ?: enough(settle_roots(graph), err);
}

void pi_heap_graph_clear(struct pi_heap_graph *graph)
{
	pi_numbering_clear(&graph->numbering);
	free(graph->objects);
	free(graph->edges.items);
	free(graph->classes.items);
	free(graph->roots.items);
	pi_map_clear(&graph->strings);
	pi_map_clear(&graph->class_by_id);
	pi_arena_clear(&graph->arena);
	*graph = (struct pi_heap_graph){ 0 };
}
