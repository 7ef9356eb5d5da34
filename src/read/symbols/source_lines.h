/* source_lines.h: the source lines of native code, from DWARF. Not thread-safe. */
#ifndef PI_READ_SYMBOLS_SOURCE_LINES_H
#define PI_READ_SYMBOLS_SOURCE_LINES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* The strings last as long as the source. */
struct pi_source_line {
	const char *folder; /* that `file` is relative to, or "" */
	const char *file;
	const char *inlined; /* the inlined function that it is in, perhaps mangled; or NULL */
	uint32_t line;
};

struct pi_source_lines;

/* Borrows `fd`. NULL, with the reason in *err, if there are no lines to be had. */
struct pi_source_lines *pi_source_open(int fd, struct pi_err *err);

/* Accepts NULL. */
void pi_source_free(struct pi_source_lines *source);

#define PI_MOST_INLINED 128

/* Gives the line in the function that holds the code, then that in each inlined function down to
 * the instruction's own. Returns their number, which is 0 if the address has no line. */
size_t pi_source_find(struct pi_source_lines *source, uint64_t address,
		      struct pi_source_line lines[PI_MOST_INLINED]);

/* Writes the line's file with its folder. */
void pi_source_path(const struct pi_source_line *line, char *path, size_t size);

#endif
