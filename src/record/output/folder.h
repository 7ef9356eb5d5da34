/* folder.h: the folder of `record --rotate`. It touches only files that have the names of
 * format/part_name.h. */
#ifndef PI_RECORD_OUTPUT_FOLDER_H
#define PI_RECORD_OUTPUT_FOLDER_H

#include <stdbool.h>

#include "base/error.h"
#include "base/util.h"
#include "format/part_name.h"

/* A limit of time and one of size. The first that is reached counts; 0 is no limit. */
struct pi_limit {
	uint64_t ns, bytes;
};

static inline bool pi_limit_is_set(struct pi_limit limit)
{
	return limit.ns || limit.bytes;
}

struct pi_folder {
	const char *path; /* NULL while it is closed */
	int fd;
	bool created;	    /* by us */
	uint64_t newest_ns; /* the latest time in any file's name */
	/* What the latest pruning left of finished files, and when the first of them expires. */
	uint64_t bytes, expiry_ns;
};

/* A file that is being written. */
struct pi_folder_file {
	int fd;
	uint64_t name_ns;
};

/* Makes the folder if need be, and finishes the files that a killed recorder left. Refuses one that
 * another recorder uses. */
PI_MUST_CHECK int pi_folder_open(struct pi_folder *folder, const char *path, struct pi_err *err);

/* Removes the folder if we made it and it is empty. */
void pi_folder_close(struct pi_folder *folder);

/* The file is locked before it has its name. */
PI_MUST_CHECK int pi_folder_add(struct pi_folder *folder, struct pi_folder_file *file,
				struct pi_err *err);

/* Truncates the file to `size`, renames and closes it. With size 0 it is removed. */
PI_MUST_CHECK int pi_folder_finish(struct pi_folder *folder, struct pi_folder_file *file,
				   uint64_t size, struct pi_err *err);

/* Deletes the oldest files until the rest, with `pending` bytes more, is within the limit. The
 * newest always stays. It costs nothing while none is due. */
PI_MUST_CHECK int pi_folder_prune(struct pi_folder *folder, struct pi_limit keep, uint64_t pending,
				  struct pi_err *err);

#endif
