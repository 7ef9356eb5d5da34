/* operands.h: finds the recordings among the files and folders that a command line names. */
#ifndef PI_CLI_READ_OPERANDS_H
#define PI_CLI_READ_OPERANDS_H

#include "format/series.h"
#include "read/interchange/stream.h"
#include "read/query/query.h"

/*
 * Adds them to the series, and settles it for the query's period, which may leave it empty. It
 * warns of a file that cannot be read, and fails if none can. What must be converted first goes
 * into *scratch, which is -1 until then and the caller's to close.
 */
PI_MUST_CHECK int pi_operands_gather(struct pi_series *series, const char *const *paths,
				     size_t count, const struct pi_query *query, int *scratch,
				     struct pi_err *err);

/* Adds to *scratch, as a recording, `head` and the rest of `fd`. Gives where it begins, or -errno.
 */
int64_t pi_operand_convert(int fd, const struct pi_head *head, const struct pi_query *query,
			   int *scratch, struct pi_err *err);

#endif
