/* output_file.h: the file that is recorded to. What it held stays until recording has begun. */
#ifndef PI_OUTPUT_FILE_H
#define PI_OUTPUT_FILE_H

#include <stdbool.h>

#include "base/error.h"
#include "base/util.h"

struct pi_output_file {
	const char *path;
	int fd;
	bool regular;
	bool created; /* by us, and not yet begun */
};

/* Refuses a file that another recorder is writing. */
PI_MUST_CHECK int pi_output_file_open(struct pi_output_file *file, const char *path,
				      struct pi_err *err);

/* Empties it. */
PI_MUST_CHECK int pi_output_file_begin(struct pi_output_file *file, struct pi_err *err);

/* A file that we made and never began is removed. */
void pi_output_file_close(struct pi_output_file *file);

#endif
