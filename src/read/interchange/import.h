/* import.h: turns collapsed stacks or pprof, in gzip or not, into a recording. */
#ifndef PI_READ_INTERCHANGE_IMPORT_H
#define PI_READ_INTERCHANGE_IMPORT_H

#include <stdbool.h>

#include "read/interchange/stream.h"

bool pi_is_recording(const struct pi_head *head);

/* Whether the file is for pi_import(). Any other is for the reader, which can pass over damage. */
bool pi_is_foreign(const struct pi_head *head);

/*
 * Reads `head` and the rest of `fd`, and writes a recording to `out`. `event` is the one that will
 * be read, or NULL for the default; another may be left out if it cannot be imported.
 */
PI_MUST_CHECK int pi_import(int fd, const struct pi_head *head, const char *event, int out,
			    struct pi_err *err);

#endif
