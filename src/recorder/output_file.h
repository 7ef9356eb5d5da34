/* output_file.h: the file that is recorded to. What it held stays until recording has begun. */
#ifndef PI_OUTPUT_FILE_H
#define PI_OUTPUT_FILE_H

#include <stdbool.h>

#include "base/error.h"
#include "base/util.h"

struct pi_output_file {
	const char *path;
	int fd;
	int old; /* the file itself while `fd` is a stand-in in memory, else -1 */
	bool regular;
	bool created; /* by us, and not yet begun */
};

/* Refuses a file that another recorder is writing. */
PI_MUST_CHECK int pi_output_file_open(struct pi_output_file *file, const char *path,
				      struct pi_err *err);

/* Keeps what the file holds for now, if anything. What is written meanwhile waits in memory. */
bool pi_output_file_postpone(struct pi_output_file *file);

/* Empties it, and moves in what has waited. */
PI_MUST_CHECK int pi_output_file_begin(struct pi_output_file *file, struct pi_err *err);

/* A file that we made and never began is removed. */
void pi_output_file_close(struct pi_output_file *file);

#endif
