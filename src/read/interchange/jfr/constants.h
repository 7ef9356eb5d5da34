/* constants.h: turns the threads, classes, methods and stacks that a chunk's events refer to into
 * those of a recording. Each is converted once. */
#ifndef PI_READ_INTERCHANGE_JFR_CONSTANTS_H
#define PI_READ_INTERCHANGE_JFR_CONSTANTS_H

#include "read/interchange/builder.h"
#include "read/interchange/jfr/chunk.h"

/* What async-profiler and we give a function that is not Java's. */
#define PI_JFR_NATIVE_DESCRIPTOR "()L;"

/* Set the first two in a zeroed struct, and clear it after each chunk. */
struct pi_jfr_constants {
	struct pi_jfr_chunk *chunk;
	struct pi_builder *builder;
	struct pi_map threads, classes, methods, frame_types, stacks; /* by key plus 1 */
	pi_ids frames; /* each stack's status, its depth, and its frames from the root */
	struct pi_jfr_known_frame *known_frames; /* a cache, by their bytes */
	struct pi_buffer text, name;
};

/* Names the event's thread, and returns its id; or `pid` if it has none. */
uint32_t pi_jfr_thread(struct pi_jfr_constants *constants, const struct pi_jfr_object *event,
		       uint32_t pid);

/* The string of the event's class, or 0. */
uint32_t pi_jfr_class_name(struct pi_jfr_constants *constants, const struct pi_jfr_object *event);

/* The function of the object's method, or 0. */
uint32_t pi_jfr_function(struct pi_jfr_constants *constants, const struct pi_jfr_object *object,
			 bool is_kernel);

/* Makes the event's stack the builder's, and sets its status. False when memory is out. */
bool pi_jfr_take_stack(struct pi_jfr_constants *constants, const struct pi_jfr_object *event,
		       uint8_t *status);

void pi_jfr_constants_clear(struct pi_jfr_constants *constants);

#endif
