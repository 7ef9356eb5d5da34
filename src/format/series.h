/* series.h: several recordings that are read as one, in the order in which they began. Each is read
 * as far as it went when it was added, so that every pass gives the same. A zeroed series is
 * empty. */
#ifndef PI_FORMAT_SERIES_H
#define PI_FORMAT_SERIES_H

#include <sys/stat.h>

#include "base/period.h"
#include "base/vector.h"

struct pi_part {
	char *path;
	int fd; /* -1: it is opened when its turn comes */
	uint64_t offset, size;
	dev_t device;
	ino_t inode;
	uint64_t start_ns, end_ns; /* since 1970; it ends no later than that */
	uint64_t run;		   /* the same in the files of one rotating recorder, or else 0 */
	uint32_t number;	   /* among those */
	bool imported;		   /* it has no times */
	char first_event[32];	   /* the start of its name */
	bool growing;
	bool lent; /* `fd` is not ours to close */
};

struct pi_series {
	PI_VECTOR(struct pi_part) parts;
	size_t dropped; /* these follow the last part, so that no output overwrites them */
	uint64_t bytes;
	size_t left_out;		 /* files that could not be added */
	uint64_t earliest_ns, latest_ns; /* of all that were added */
};

/* Adds the recording that `fd` holds from `offset` on, and reads only its first records. With
 * `lent` the series reads it from `fd`, which must stay open; otherwise it opens `path` again.
 * -EBADMSG and -ENODATA mean that the file holds nothing to read. */
PI_MUST_CHECK int pi_series_add(struct pi_series *series, const char *path, int fd, uint64_t offset,
				bool lent, struct pi_err *err);

/* Once all are added: sorts them, and drops those outside the period or added twice. */
void pi_series_settle(struct pi_series *series, const struct pi_period *period);

/* Opens a file, also if rotation has renamed it meanwhile. Returns a descriptor or -errno. */
int pi_series_open_path(const char *path);

/* Returns a descriptor of the caller's own, at the part's first byte, or -errno. */
int pi_part_open(const struct pi_part *part);

bool pi_series_has_file(const struct pi_series *series, const struct stat *file);

void pi_series_clear(struct pi_series *series);

#endif
