/* shortcuts.h: the two uses that a reader has for a directory: it reads a digest in place of a
 * segment, or has the segment's stacks decoded ahead. Zeroed, it is at the start of a file. */
#ifndef PI_FORMAT_SEGMENTS_SHORTCUTS_H
#define PI_FORMAT_SEGMENTS_SHORTCUTS_H

#include "format/chunk_reader.h"
#include "format/segments/read_ahead.h"
#include "format/segments/skipping.h"

/* With this many, the reader's own thread sets the pace. */
#define PI_SEGMENTS_AHEAD 2

struct pi_shortcuts {
	struct pi_skipping skipping;
	uint64_t start_ns; /* of the file, on the clock of `skipping` */

	bool has_looked;
	struct pi_directory directory;
	struct pi_chunk_reader digest;
	struct pi_read_ahead ahead[PI_SEGMENTS_AHEAD + 1];
	struct pi_read_ahead *stacks; /* of the current segment, or NULL */
};

static inline bool pi_shortcuts_in_digest(const struct pi_shortcuts *shortcuts)
{
	return shortcuts->digest.at_end;
}

/* Like pi_chunk_read(). After damage, nothing is skipped. */
PI_MUST_CHECK int pi_shortcuts_read(struct pi_shortcuts *shortcuts, struct pi_chunk_reader *file,
				    bool is_damaged, struct pi_names *names, struct pi_chunk *chunk,
				    struct pi_err *err);

/* Call it before the file is closed. `skipping` stays. */
void pi_shortcuts_end_file(struct pi_shortcuts *shortcuts);

#endif
