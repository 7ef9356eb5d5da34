/* runtime_dir.h: the private folder for what one user's pinspect processes share. */
#ifndef PI_SYS_RUNTIME_DIR_H
#define PI_SYS_RUNTIME_DIR_H

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "base/util.h"

/* Returns a descriptor of $PINSPECT_DIR, else $XDG_RUNTIME_DIR/pinspect, else pinspect-UID in the
 * temporary folder, or -errno. Makes the folder if need be, with mode 0700. Refuses one that is a
 * link, another user's, or that others can write to. Async-signal-safe if `err` is NULL. */
PI_MUST_CHECK int pi_runtime_dir_open(struct pi_err *err);

/* Like pi_runtime_dir_open(), but the folder that `variable` names comes first. */
PI_MUST_CHECK int pi_runtime_dir_open_by(const char *variable, struct pi_err *err);

/* Returns a descriptor of a file in it, or -errno; a new one gets mode 0600. Refuses a link, and a
 * file that others may use. Async-signal-safe if `err` is NULL. */
PI_MUST_CHECK int pi_runtime_file_open(int dir, const char *name, int flags, struct pi_err *err);

/* Allocates a file's first bytes, so that a mapping of them cannot fault. Returns 0 or -errno. */
PI_MUST_CHECK int pi_runtime_file_reserve(int fd, uint64_t size);

#define PI_NUMBERED_NAME_SIZE 48

/* A prefix of up to 27 bytes, and the number. Async-signal-safe. */
void pi_numbered_name(char name[PI_NUMBERED_NAME_SIZE], const char *prefix, uint64_t number);

/* Makes or replaces a file of mode 0600 in it. A reader sees the old file or all of the new one. */
PI_MUST_CHECK int pi_runtime_dir_write(int dir, const char *name, const void *bytes, size_t size,
				       struct pi_err *err);

#endif
