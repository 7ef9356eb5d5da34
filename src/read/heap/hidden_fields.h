/* hidden_fields.h: HPROF omits the fields that the JVM adds to some of the JDK's classes, and the
 * padding of @Contended. The distance from an instance to the next object shows them. */
#ifndef PI_READ_HEAP_HIDDEN_FIELDS_H
#define PI_READ_HEAP_HIDDEN_FIELDS_H

#include "read/heap/graph.h"

/* For a class of the boot loader. Its subclasses have them too. */
bool pi_heap_may_hide_fields(const char *class_name);

/* For each instance of such a class, once the numbering is sealed. */
void pi_heap_measure_gap(const struct pi_heap_graph *graph, struct pi_heap_class *class,
			 uint64_t id);

/* After all instances. */
void pi_heap_add_hidden_fields(struct pi_heap_graph *graph);

#endif
