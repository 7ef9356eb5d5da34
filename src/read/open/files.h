/* files.h: finds the recordings among files and folders, for input.c. */
#ifndef PI_READ_OPEN_FILES_H
#define PI_READ_OPEN_FILES_H

#include "read/interchange/stream.h"
#include "read/open/input.h"

/* Adds them to the input's series, which the query's period may leave empty. Warns of a file that
 * cannot be read, and fails if none can. Files that must be converted go into the input's copy. */
PI_MUST_CHECK int pi_input_gather(struct pi_input *input, const char *const *paths, size_t count,
				  const struct pi_query *query, struct pi_err *err);

/* Appends `head` and the rest of `fd` to *scratch as a recording. Returns its offset, or -errno. */
int64_t pi_input_convert(int fd, const struct pi_head *head, const struct pi_query *query,
			 int *scratch, struct pi_err *err);

__attribute__((format(printf, 2, 3))) void pi_input_warn(const struct pi_input *input,
							 const char *format, ...);

#endif
