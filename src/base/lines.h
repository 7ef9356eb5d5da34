/* lines.h: reads text as editors save it: UTF-8 or UTF-16, with any line ends. */
#ifndef PI_BASE_LINES_H
#define PI_BASE_LINES_H

#include <stdio.h>

#include "base/buffer.h"
#include "base/error.h"

struct pi_lines {
	FILE *in;
	char *text;	 /* the latest line in UTF-8, without its end or a byte order mark */
	size_t length;	 /* `text` ends with a NUL, and may hold others */
	uint64_t number; /* from 1 */

	bool owns_stream, after_return;
	struct pi_buffer line, converted;
};

/* Declares a reader of a stream, which it borrows. Without a stream, call pi_lines_open(). */
#define PI_LINES(name, stream) \
	__attribute__((cleanup(pi_lines_clear))) struct pi_lines name = { .in = stream }

PI_MUST_CHECK int pi_lines_open(struct pi_lines *lines, const char *path, struct pi_err *err);

/* Returns 1 with the next line, 0 at the end, or -errno. A line has up to 64 MB. */
PI_MUST_CHECK int pi_lines_next(struct pi_lines *lines, struct pi_err *err);

void pi_lines_clear(struct pi_lines *lines);

/* Reads a file of up to 1 MB as lines that end in "\n". The caller frees *text. */
PI_MUST_CHECK int pi_read_small_text(const char *path, char **text, struct pi_err *err);

#endif
