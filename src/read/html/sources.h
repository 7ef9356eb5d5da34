/* sources.h: the text of the Java lines that were sampled, from the folders that the user names. */
#ifndef PI_READ_HTML_SOURCES_H
#define PI_READ_HTML_SOURCES_H

#include "read/query/samples.h"
#include "read/query/tally.h"
#include "read/text/json.h"

/* Set `folders` in a zeroed struct to begin. */
struct pi_sources {
	const struct pi_patterns *folders;
	struct pi_tally lines; /* a line's number, then the name of its outermost class */
};

/* False when memory is out. */
bool pi_sources_note(struct pi_sources *sources, const struct pi_labels *labels,
		     const struct pi_sample *samples, size_t count);

/* Writes [class, line, text] for each noted line and those next to it. False when memory is out. */
bool pi_put_sources(struct pi_json *json, const char *key, struct pi_sources *sources);

#endif
