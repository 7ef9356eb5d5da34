/* output_file.h: the file that is recorded to, which is private. A recording that is there stays
 * until the new one has begun, and then becomes FILE.old. */
#ifndef PI_RECORD_OUTPUT_OUTPUT_FILE_H
#define PI_RECORD_OUTPUT_OUTPUT_FILE_H

#include <stdbool.h>

#include "base/error.h"
#include "base/util.h"
#include "sys/private_file.h"

struct pi_output_file {
	const char *path; /* NULL while it is closed */
	struct pi_place place;
	int fd;
	int old;       /* the existing file, while `fd` is a memfd that stands in; else -1 */
	bool in_place; /* the existing file is written to, not replaced */
	bool created;  /* by us, and not yet begun */
};

/* Refuses a file that is not a recording, cannot be kept, or is being written by another
 * recorder. */
PI_MUST_CHECK int pi_output_file_open(struct pi_output_file *file, const char *path,
				      struct pi_err *err);

/* Whether an existing file is being kept until we begin. Output waits in memory meanwhile. */
static inline bool pi_output_file_waits(const struct pi_output_file *file)
{
	return file->old >= 0;
}

/* Puts the new file in its place, and copies in the output that has waited. */
PI_MUST_CHECK int pi_output_file_begin(struct pi_output_file *file, struct pi_err *err);

/* Reads `from` and writes `to`. It runs in a process of its own, so it may crash. */
typedef int pi_reviser(int from, int to, struct pi_err *err);

/* Puts a revision in the place of a file that is complete, unless it is one that cannot be
 * replaced. After a failure the file is as it was. */
PI_MUST_CHECK int pi_output_file_revise(const struct pi_output_file *file, pi_reviser *revise,
					struct pi_err *err);

/* A file that we made and never began is removed. */
void pi_output_file_close(struct pi_output_file *file);

#endif
