/* builder.h: makes a recording from the stacks of another tool's file. */
#ifndef PI_READ_INTERCHANGE_BUILDER_H
#define PI_READ_INTERCHANGE_BUILDER_H

#include "base/vector.h"
#include "format/writer.h"

struct pi_builder {
	struct pi_names *names;
	struct pi_writer *writer;
	PI_VECTOR(uint32_t) stack; /* the next sample's frames, root first; the caller fills it */
	uint64_t samples, work;
	const char *wanted_event; /* as for pi_import() */
};

/* Borrows `fd`. Clear it afterwards, also if this fails. */
PI_MUST_CHECK int pi_builder_begin(struct pi_builder *builder, int fd, struct pi_err *err);

/* How a stack is marked if this is the name of its first frame: an enum pi_stack_status. */
uint8_t pi_marker_status(const char *name, size_t length);

/* Adds the stack with any weight. `sample` has the rest: thread, event, status and state. */
PI_MUST_CHECK int pi_builder_add(struct pi_builder *builder, struct pi_record sample,
				 uint64_t weight, struct pi_err *err);

PI_MUST_CHECK int pi_builder_end(struct pi_builder *builder, uint64_t duration_ns,
				 struct pi_err *err);

void pi_builder_clear(struct pi_builder *builder);

#endif
