/* classes.h: the classes of a graph that is being read. What gives a bool fails for lack of
 * memory. */
#ifndef PI_READ_HEAP_CLASSES_H
#define PI_READ_HEAP_CLASSES_H

#include "read/heap/graph.h"

/* Adds those that every heap has. */
bool pi_heap_classes_begin(struct pi_heap_graph *graph);

/* The class's index. The first gives 0 if it is unknown; the second adds it, or gives 0. */
uint32_t pi_heap_class_find(const struct pi_heap_graph *graph, uint64_t id);
uint32_t pi_heap_class_add(struct pi_heap_graph *graph, uint64_t id);

/* From the JVM's spelling, such as [Ljava/lang/String; */
bool pi_heap_class_set_name(struct pi_heap_graph *graph, uint32_t index, const char *name);

/* Works out sizes, when all classes are known. `id_bits` has the bits of every object's id. */
PI_MUST_CHECK int pi_heap_classes_measure(struct pi_heap_graph *graph, unsigned id_size,
					  uint64_t id_bits, struct pi_err *err);

bool pi_heap_class_make_slots(struct pi_heap_graph *graph, struct pi_heap_class *class,
			      unsigned id_size);

/* Whether its loader is one that the JVM never gives up. It needs the objects. */
bool pi_heap_class_is_permanent(const struct pi_heap_graph *graph,
				const struct pi_heap_class *class);

static inline const char *pi_heap_string(const struct pi_heap_graph *graph, uint64_t id)
{
	return pi_map_get(&graph->strings, id) ?: "?";
}

#endif
