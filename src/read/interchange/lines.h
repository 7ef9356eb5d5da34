/* lines.h: the lines of a text in UTF-8 or UTF-16, whichever way they end. */
#ifndef PI_READ_INTERCHANGE_LINES_H
#define PI_READ_INTERCHANGE_LINES_H

#include "base/vector.h"
#include "read/interchange/stream.h"

/* Set `stream` in a zeroed struct to begin. */
struct pi_lines {
	struct pi_stream *stream;
	uint64_t number; /* of the latest line, from 1 */
	PI_VECTOR(char) text;
	size_t start;	/* of the next line */
	size_t checked; /* bytes from there on that end no line */
	bool began, at_end, after_return;
	enum {
		PI_UTF8,
		PI_UTF16_LITTLE,
		PI_UTF16_BIG
	} encoding;
};

bool pi_looks_like_text(const struct pi_head *head);

/* Gives 1 and a line without its end, valid until the next call; 0 at the end; or -errno. */
PI_MUST_CHECK int pi_lines_next(struct pi_lines *lines, const char **line, size_t *length,
				struct pi_err *err);

void pi_lines_clear(struct pi_lines *lines);

#endif
