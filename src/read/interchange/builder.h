/* builder.h: makes a recording from the stacks of another tool's file. */
#ifndef PI_READ_INTERCHANGE_BUILDER_H
#define PI_READ_INTERCHANGE_BUILDER_H

#include "base/map.h"
#include "base/vector.h"
#include "format/writer.h"

struct pi_builder {
	struct pi_names *names;
	struct pi_writer *writer;
	PI_VECTOR(uint32_t) stack; /* the next sample's frames, root first; the caller fills it */
	uint64_t samples, work;
	const char *wanted_event;   /* as for pi_import() */
	uint64_t start_ns, last_ns; /* of a file that has times */
	struct pi_map named; /* hashes of the names that threads and processes have been given */
};

/* Borrows `fd`. Clear it afterwards, also if this fails. */
PI_MUST_CHECK int pi_builder_begin(struct pi_builder *builder, int fd, struct pi_err *err);

/* Comes first, for a file that has times. Fields that are unknown may be NULL. */
void pi_builder_start(struct pi_builder *builder, uint64_t time_ns,
		      struct pi_session_record session);

/* Adds a record that is no sample. */
void pi_builder_put(struct pi_builder *builder, struct pi_record record);

__attribute__((format(printf, 2, 3))) void pi_builder_note(struct pi_builder *builder,
							   const char *format, ...);

/* Names the thread, or with tid 0 the process, unless it has that name already. */
void pi_builder_name(struct pi_builder *builder, uint32_t pid, uint32_t tid, const char *name);

/* These give 0 for an empty text, and when memory is out. */
uint32_t pi_builder_string(struct pi_builder *builder, const char *text);
uint32_t pi_builder_frame(struct pi_builder *builder, struct pi_function function,
			  struct pi_frame frame);

/* For a caller that has filled the stack from its last frame. */
void pi_builder_reverse(struct pi_builder *builder);

/* How a stack is marked if this is the name of its first frame: an enum pi_stack_status. */
uint8_t pi_marker_status(const char *name, size_t length);

/* Adds the stack with any weight. `sample` has the rest: thread, event, status and state. */
PI_MUST_CHECK int pi_builder_add(struct pi_builder *builder, struct pi_record sample,
				 uint64_t weight, struct pi_err *err);

PI_MUST_CHECK int pi_builder_end(struct pi_builder *builder, uint64_t duration_ns,
				 struct pi_err *err);

void pi_builder_clear(struct pi_builder *builder);

#endif
