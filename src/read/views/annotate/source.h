/* source.h: the source lines of native code, from DWARF. Not thread-safe. */
#ifndef PI_READ_VIEWS_ANNOTATE_SOURCE_H
#define PI_READ_VIEWS_ANNOTATE_SOURCE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* The strings last as long as the source. */
struct pi_source_line {
	const char *folder; /* that `file` is relative to, or "" */
	const char *file;
	const char *inlined; /* the name of the inlined function that it is in, or NULL */
	uint32_t line;
};

struct pi_source_lines;

/* Borrows `fd`. NULL, with the reason in *err, if there are no lines to be had. */
struct pi_source_lines *pi_source_open(int fd, struct pi_err *err);

/* Accepts NULL. */
void pi_source_free(struct pi_source_lines *source);

/* `inner` is the instruction's line. `own` is the line of the function that holds the code, which
 * for inlined code is that of the outermost call. False if the address has no line. */
bool pi_source_find(struct pi_source_lines *source, uint64_t address, struct pi_source_line *own,
		    struct pi_source_line *inner);

#endif
