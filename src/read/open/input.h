/* input.h: opens recordings, folders of them, other tools' files or a fleet, as one scan. */
#ifndef PI_READ_OPEN_INPUT_H
#define PI_READ_OPEN_INPUT_H

#include "format/series.h"
#include "read/fleet/selection.h"
#include "read/query/scan.h"

/* Close it after any result of an open. */
struct pi_input {
	/* The caller sets these two, and zeroes the rest. */
	void (*warn)(const char *text);
	void (*progress)(uint64_t done, uint64_t size); /* may be NULL */

	const char *path;	  /* for messages */
	int fd;			  /* -1 for a series */
	int copy;		  /* the recording that was made from the input, or -1 */
	struct pi_series *series; /* for several files, a folder or a period; else NULL */
	struct pi_sums *sums;	  /* for a fleet; else NULL */
	struct pi_scan *scan;
};

/* "-" is standard input, and no path means PI_DEFAULT_FILE. Returns -ERANGE if nothing was recorded
 * in the query's period. */
PI_MUST_CHECK int pi_input_open(struct pi_input *input, const char *const *paths, size_t count,
				const struct pi_query *query, struct pi_err *err);

PI_MUST_CHECK int pi_input_open_fleet(struct pi_input *input, struct pi_database *database,
				      const struct pi_selection *selection,
				      const struct pi_query *query, struct pi_err *err);

/* Fails if writing to `path`, or with NULL to standard output, would destroy the input. */
PI_MUST_CHECK int pi_input_check_output(const struct pi_input *input, const char *path,
					struct pi_err *err);

/* Warns of what the scan found damaged. If `rc` is a failure, puts the path before its message. */
int pi_input_finish(const struct pi_input *input, int rc, struct pi_err *err);

void pi_input_close(struct pi_input *input);

#endif
