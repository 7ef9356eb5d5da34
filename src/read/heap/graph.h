/* graph.h: a dump's objects and the strong references between them, in 8 bytes an object and 4 a
 * reference. Objects are numbered from 1; 0 is null. */
#ifndef PI_READ_HEAP_GRAPH_H
#define PI_READ_HEAP_GRAPH_H

#include "base/arena.h"
#include "read/heap/hprof.h"
#include "read/heap/numbering.h"

enum pi_heap_shape {
	PI_SHAPE_INSTANCE,   /* data: its first edge */
	PI_SHAPE_OBJECTS,    /* data: its first edge, before which is its length */
	PI_SHAPE_PRIMITIVES, /* data: its length */
	PI_SHAPE_CLASS,	     /* data: the class that it stands for */
};

struct pi_heap_object {
	uint32_t class : 29; /* 0 until it has been read */
	uint32_t shape : 2;
	uint32_t is_root : 1;
	uint32_t data;
};

/* A field that holds a strong reference. */
struct pi_heap_slot {
	const char *name;
	uint32_t offset; /* in an instance's record */
};

struct pi_heap_class {
	const char *name; /* as in source code */
	uint64_t id, super_id, loader_id;
	bool is_dumped;	 /* else only named, perhaps for an earlier dump under the same header */
	uint32_t object; /* 0 if the dump has none */
	struct pi_hprof_field *fields;
	uint32_t field_count;

	/* Of an instance, with what it inherits. */
	uint64_t record_size, size;
	struct pi_heap_slot *slots; /* NULL until there is an instance */
	uint32_t slot_count;
	unsigned element_size;
	bool may_hide_fields;
	uint64_t least_gap, least_gaps; /* from one to the next object, and how often it is seen */

	/* Of the class's own object. */
	uint64_t own_size;
	uint32_t first_edge, edge_count;
	const char **edge_names;
};

struct pi_heap_root {
	uint64_t id;
	uint32_t object;
	const char *kind;
	const char *class_name, *method; /* where a local variable is, or NULL */
};

struct pi_heap_layout {
	unsigned header, array_header, reference, alignment;
	bool is_known;	   /* from the dump itself */
	bool pads_classes; /* as before JDK 15, no field goes into a gap that a superclass has left
			    */
};

struct pi_heap_graph {
	uint64_t time_ms;
	struct pi_heap_layout layout;
	struct pi_object_numbering numbering;
	struct pi_heap_object *objects;
	uint32_t end; /* one past the last object */
	PI_VECTOR(uint32_t) edges;
	PI_VECTOR(struct pi_heap_class)
	classes; /* 0 is none; primitive arrays are at their types */
	PI_VECTOR(struct pi_heap_root) roots;
	struct pi_map strings, class_by_id;
	uint32_t class_class; /* java.lang.Class */
	struct pi_arena arena;
};

/* Reads a dump of `fd` into a zeroed graph. Clear it in any case. */
PI_MUST_CHECK int pi_heap_graph_read(struct pi_heap_graph *graph, int fd,
				     struct pi_hprof_place place, struct pi_err *err);
void pi_heap_graph_clear(struct pi_heap_graph *graph);

static inline struct pi_heap_class *pi_heap_class_of(const struct pi_heap_graph *graph,
						     uint32_t object)
{
	return &graph->classes.items[graph->objects[object].class];
}

/* Returns how many references the object has, null ones included. Besides those, each object keeps
 * its class alive. */
static inline uint32_t pi_heap_edges(const struct pi_heap_graph *graph, uint32_t object,
				     const uint32_t **edges)
{
	uint32_t data = graph->objects[object].data;

	*edges = graph->edges.items;
	switch (graph->objects[object].shape) {
	case PI_SHAPE_INSTANCE:
		*edges += data;
		return pi_heap_class_of(graph, object)->slot_count;
	case PI_SHAPE_OBJECTS:
		*edges += data;
		return (*edges)[-1];
	case PI_SHAPE_CLASS:
		*edges += graph->classes.items[data].first_edge;
		return graph->classes.items[data].edge_count;
	default:
		return 0;
	}
}

/* Of an array. */
static inline uint32_t pi_heap_length(const struct pi_heap_graph *graph, uint32_t object)
{
	uint32_t data = graph->objects[object].data;

	return graph->objects[object].shape == PI_SHAPE_OBJECTS ? graph->edges.items[data - 1]
								: data;
}

/* An object's bytes in the JVM's heap. */
static inline uint64_t pi_heap_size(const struct pi_heap_graph *graph, uint32_t object)
{
	const struct pi_heap_class *class = pi_heap_class_of(graph, object);
	unsigned shape = graph->objects[object].shape;

	if (shape == PI_SHAPE_INSTANCE)
		return class->size;
	if (shape == PI_SHAPE_CLASS)
		return graph->classes.items[graph->objects[object].data].own_size;
	return PI_ALIGN_UP(graph->layout.array_header +
				   (uint64_t)pi_heap_length(graph, object) * class->element_size,
			   graph->layout.alignment);
}

#endif
