#include "read/heap/classes.h"

#include <stdio.h>

#include "read/heap/hidden_fields.h"

#define DEEPEST_HIERARCHY 1000
#define MOST_CLASSES (1u << 28)
#define LARGEST_ALIGNMENT 256u
/* With fewer, all addresses might be multiples of 16 by chance. */
#define OBJECTS_TO_TELL_ALIGNMENT 1000

static const char primitive_letters[] = "ZCFDBSIJ";
static const char *const primitive_arrays[] = { "boolean[]", "char[]",	"float[]", "double[]",
						"byte[]",    "short[]", "int[]",   "long[]" };

bool pi_heap_classes_begin(struct pi_heap_graph *graph)
{
	if (!pi_vector_extend(&graph->classes, PI_HPROF_TYPES))
		return false;
	for (unsigned type = 0; type < PI_HPROF_TYPES; type++)
		graph->classes.items[type] = (struct pi_heap_class){
			.name = type < PI_HPROF_BOOLEAN ? "java.lang.Class"
							: primitive_arrays[type - PI_HPROF_BOOLEAN],
			.element_size = pi_hprof_size(type, 0),
		};
	graph->class_class = 1; /* unless the dump has its own */
	return true;
}

uint32_t pi_heap_class_find(const struct pi_heap_graph *graph, uint64_t id)
{
	const struct pi_map_slot *slot = pi_map_find(&graph->class_by_id, id);

	return slot ? (uint32_t)slot->number : 0;
}

uint32_t pi_heap_class_add(struct pi_heap_graph *graph, uint64_t id)
{
	struct pi_map_slot *slot = pi_map_put(&graph->class_by_id, id);

	if (slot && !slot->number && graph->classes.count < MOST_CLASSES &&
	    pi_vector_push(&graph->classes, (struct pi_heap_class){ .name = "?", .id = id }))
		slot->number = graph->classes.count - 1;
	return slot ? (uint32_t)slot->number : 0;
}

bool pi_heap_class_set_name(struct pi_heap_graph *graph, uint32_t index, const char *name)
{
	size_t dimensions = strspn(name, "[");
	const char *letter = name[dimensions] ? strchr(primitive_letters, name[dimensions]) : NULL;

	name += dimensions;

	size_t length = strlen(name);
	if (dimensions && letter) {
		name = primitive_arrays[letter - primitive_letters];
		length = strlen(name) - 2;
	} else if (dimensions && length >= 2) {
		name++;
		length -= 2;
	}

	char *text = pi_arena_alloc(&graph->arena, length + 2 * dimensions + 1);
	if (!text)
		return false;
	graph->classes.items[index].name = text;
	for (size_t i = 0; i < length; i++)
		*text++ = name[i] == '/' ? '.' : name[i];
	for (*text = '\0'; dimensions > 0; dimensions--)
		text = stpcpy(text, "[]");
	return true;
}

static const struct pi_hprof_field *find_field(const struct pi_heap_graph *graph,
					       const struct pi_heap_class *class, const char *name)
{
	for (uint32_t i = 0; i < class->field_count; i++)
		if (strcmp(pi_heap_string(graph, class->fields[i].name), name) == 0)
			return &class->fields[i];
	return NULL;
}

static uint64_t static_value(const struct pi_heap_graph *graph, const struct pi_heap_class *class,
			     const char *name)
{
	const struct pi_hprof_field *field = find_field(graph, class, name);

	return field ? field->value : 0;
}

/* HPROF does not say how large headers and references are, but Unsafe's constants do. */
static void learn_layout(struct pi_heap_graph *graph, const struct pi_heap_class *unsafe)
{
	uint64_t base = static_value(graph, unsafe, "ARRAY_BYTE_BASE_OFFSET");
	uint64_t scale = static_value(graph, unsafe, "ARRAY_OBJECT_INDEX_SCALE");

	if (base < 12 || base > 24 || (scale != 4 && scale != 8))
		return;
	graph->layout.header = (unsigned)PI_MIN(base - 4, 16u);
	graph->layout.array_header = (unsigned)base;
	graph->layout.reference = (unsigned)scale;
	graph->layout.is_known = true;
}

static struct pi_heap_class *super_of(const struct pi_heap_graph *graph,
				      const struct pi_heap_class *class)
{
	uint32_t index = pi_heap_class_find(graph, class->super_id);

	return index ? &graph->classes.items[index] : NULL;
}

static uint64_t size_of_fields(const struct pi_heap_class *class, bool statics, unsigned reference)
{
	uint64_t size = 0;

	for (uint32_t i = 0; i < class->field_count; i++)
		if (class->fields[i].is_static == statics)
			size += pi_hprof_size(class->fields[i].type, reference);
	return size;
}

/* Before JDK 15, a class's fields begin and end at multiples of a reference's size. Those of 8
 * bytes come first, and smaller ones fill the gap before them (ClassFileParser::layout_fields). */
static uint64_t padded_end(const struct pi_heap_class *class, uint64_t start, unsigned reference)
{
	uint64_t bytes[sizeof(uint64_t) + 1] = { 0 }, references = 0;

	for (uint32_t i = 0; i < class->field_count; i++) {
		unsigned size = pi_hprof_size(class->fields[i].type, 0);
		if (class->fields[i].is_static)
			continue;
		bytes[size] += size;
		references += size == 0 ? reference : 0;
	}

	uint64_t gap = bytes[8] > 0 ? start % 8 : 0, small = bytes[1] + bytes[2] + bytes[4];
	uint64_t filled = PI_MIN(gap, small ?: references);
	return PI_ALIGN_UP(start + gap + bytes[8] + small + references - filled, reference);
}

/* Leaves the size unaligned, for subclasses to add to. */
static bool measure(struct pi_heap_graph *graph, struct pi_heap_class *class, unsigned id_size,
		    unsigned depth)
{
	struct pi_heap_class *super = super_of(graph, class);

	if (class->size)
		return true;
	if (depth > DEEPEST_HIERARCHY || (super && !measure(graph, super, id_size, depth + 1)))
		return false;
	class->record_size =
		(super ? super->record_size : 0) + size_of_fields(class, false, id_size);

	uint64_t start = super ? super->size : graph->layout.header;
	class->size = graph->layout.pads_classes
			      ? padded_end(class, start, graph->layout.reference)
			      : start + size_of_fields(class, false, graph->layout.reference);
	class->may_hide_fields = (super && super->may_hide_fields) ||
				 (!class->loader_id && pi_heap_may_hide_fields(class->name));
	class->element_size = class->element_size ?: graph->layout.reference;
	return true;
}

int pi_heap_classes_measure(struct pi_heap_graph *graph, unsigned id_size, uint64_t id_bits,
			    struct pi_err *err)
{
	struct pi_heap_class *classes = graph->classes.items;
	struct pi_heap_layout *layout = &graph->layout;

	*layout = (struct pi_heap_layout){ 4 + id_size, 8 + id_size, 4, 8, .is_known = false };
	while (graph->numbering.count >= OBJECTS_TO_TELL_ALIGNMENT &&
	       layout->alignment < LARGEST_ALIGNMENT && id_bits % (2 * layout->alignment) == 0)
		layout->alignment *= 2;
	for (uint32_t i = PI_HPROF_TYPES; i < graph->classes.count; i++) {
		if (classes[i].loader_id || !classes[i].is_dumped)
			continue;
		if (strcmp(classes[i].name, "java.lang.Class") == 0)
			graph->class_class = i;
		if (strcmp(classes[i].name, "jdk.internal.misc.Unsafe") == 0 ||
		    strcmp(classes[i].name, "sun.misc.Unsafe") == 0)
			learn_layout(graph, &classes[i]);
	}
	/* A dump does not name its JDK, but this field came in the same release as the new
	 * layout. */
	layout->pads_classes =
		layout->is_known && !find_field(graph, &classes[graph->class_class], "classData");
	for (size_t i = 0; i < graph->classes.count; i++)
		if (!measure(graph, &classes[i], id_size, 0))
			return pi_fail(err, EBADMSG,
				       "the dump is damaged: the superclasses of %.200s do not end",
				       classes[i].name);
	for (size_t i = 0; i < graph->classes.count; i++)
		classes[i].size = PI_ALIGN_UP(classes[i].size, layout->alignment);
	for (size_t i = 0; i < graph->classes.count; i++)
		classes[i].own_size =
			PI_ALIGN_UP(classes[graph->class_class].size +
					    size_of_fields(&classes[i], true, layout->reference),
				    layout->alignment);
	return 0;
}

bool pi_heap_class_make_slots(struct pi_heap_graph *graph, struct pi_heap_class *class,
			      unsigned id_size)
{
	uint32_t offset = 0;

	class->slots = pi_arena_alloc(&graph->arena,
				      (class->record_size / id_size + 1) * sizeof(*class->slots));
	if (!class->slots)
		return false;
	for (const struct pi_heap_class *owner = class; owner && offset < class->record_size;
	     owner = super_of(graph, owner)) {
		bool is_weak = strcmp(owner->name, "java.lang.ref.Reference") == 0;
		for (uint32_t i = 0; i < owner->field_count; i++) {
			const struct pi_hprof_field *field = &owner->fields[i];
			const char *name = pi_heap_string(graph, field->name);
			if (field->is_static)
				continue;
			if (field->type == PI_HPROF_REFERENCE &&
			    !(is_weak && strcmp(name, "referent") == 0))
				class->slots[class->slot_count++] =
					(struct pi_heap_slot){ name, offset };
			offset += pi_hprof_size(field->type, id_size);
		}
	}
	return true;
}

bool pi_heap_class_is_permanent(const struct pi_heap_graph *graph,
				const struct pi_heap_class *class)
{
	static const char *const built_in[] = {
		"jdk.internal.loader.ClassLoaders$AppClassLoader",
		"jdk.internal.loader.ClassLoaders$PlatformClassLoader",
		"sun.misc.Launcher$AppClassLoader",
		"sun.misc.Launcher$ExtClassLoader",
	};
	uint32_t loader = pi_numbering_find(&graph->numbering, class->loader_id, &(size_t){ 0 });

	for (size_t i = 0; i < PI_COUNT(built_in) && loader; i++)
		if (strcmp(pi_heap_class_of(graph, loader)->name, built_in[i]) == 0)
			return true;
	return class->is_dumped && class->loader_id == 0;
}
