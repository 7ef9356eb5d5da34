/* annotation.h: the ticks of one function, by instruction and by source line. */
#ifndef PI_READ_VIEWS_ANNOTATE_ANNOTATION_H
#define PI_READ_VIEWS_ANNOTATE_ANNOTATION_H

#include <stdio.h>

#include "read/views/annotate/binary.h"
#include "read/views/annotate/instruction_samples.h"

/* A line of source. All zeros if it is unknown. */
struct pi_source_place {
	uint32_t function; /* a string: a Java method, or a native function that was inlined */
	uint32_t file;	   /* a string, for native code */
	uint32_t line;
};

struct pi_places {
	struct pi_source_place own;   /* in the annotated function */
	struct pi_source_place inner; /* the same, unless the code was inlined there */
};

/* An instruction that has ticks. */
struct pi_hit {
	uint32_t offset;
	uint64_t ticks;
	struct pi_places places;
};

/* One copy of the function's code: a compilation, an overload, or a method that it is inlined
 * in. */
struct pi_body {
	uint32_t frame; /* any of the function that has the code */
	uint32_t pid;	/* of generated code */
	uint64_t ticks;
	size_t first_hit, hit_count; /* in order of offset; none if offsets were not recorded */
	struct pi_binary *binary;    /* of native code */
	const struct pi_code_record *code; /* of generated code, if it was kept */
};

struct pi_line {
	struct pi_places places;
	uint64_t ticks;
	uint64_t own_ticks; /* of all lines with the same own place */
	uint64_t built_ns;  /* when the file that has the code was modified */
};

/* Set `scan` and, if wanted, `binary_path` in a zeroed struct to begin. */
struct pi_annotation {
	struct pi_scan *scan;
	const char *binary_path; /* in place of the recorded one */

	const char *name;
	uint64_t ticks;
	PI_VECTOR(struct pi_body) bodies; /* largest first */
	PI_VECTOR(struct pi_hit) hits;
	PI_VECTOR(struct pi_line) lines; /* those of an own place are together, largest first */
	struct pi_names *strings;
	struct pi_instruction_samples samples;
	struct pi_map binaries; /* by module */
};

/* Reads the scan to its end. If it selects no sample, that is no failure, and `name` stays NULL. */
PI_MUST_CHECK int pi_annotation_build(struct pi_annotation *annotation, const char *wanted,
				      struct pi_err *err);

/* The places of any instruction of a native body. */
struct pi_places pi_annotation_places(struct pi_annotation *annotation, const struct pi_body *body,
				      uint64_t offset);

static inline const struct pi_function *pi_body_function(const struct pi_annotation *annotation,
							 const struct pi_body *body)
{
	const struct pi_names *names = annotation->scan->labels.names;

	return pi_names_function(names, pi_names_frame(names, body->frame)->function);
}

void pi_annotation_clear(struct pi_annotation *annotation);

/* Shows the `limit` largest lines, and as many instructions with those around them. 0 means all. */
PI_MUST_CHECK int pi_print_annotation(FILE *out, struct pi_annotation *annotation, size_t limit,
				      struct pi_err *err);

#endif
