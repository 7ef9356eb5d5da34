/* live_folder.h: a recorder of our own, whose last seconds are in a private folder. */
#ifndef PI_CLI_READ_LIVE_FOLDER_H
#define PI_CLI_READ_LIVE_FOLDER_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/util.h"

struct pi_live_folder {
	char path[PATH_MAX];
	pid_t keeper; /* removes the folder after the recorder, however we end */
	int leash;    /* closing it ends the recorder */
	int messages; /* the recorder's */
};

/* `options` are those of `record`, and end with NULL. */
PI_MUST_CHECK int pi_live_folder_start(struct pi_live_folder *folder, const char *const *options,
				       uint64_t window_ns, struct pi_err *err);

/* Readable once the recorder has ended. The folder stays until it is stopped. */
static inline int pi_live_folder_fd(const struct pi_live_folder *folder)
{
	return folder->leash;
}

/* Returns the recorder's exit status, and passes on its messages if it failed. */
int pi_live_folder_stop(struct pi_live_folder *folder);

#endif
