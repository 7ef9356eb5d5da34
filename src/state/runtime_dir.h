/* runtime_dir.h: the private folder for what one user's pinspect processes share. */
#ifndef PI_RUNTIME_DIR_H
#define PI_RUNTIME_DIR_H

#include <stddef.h>

#include "base/error.h"
#include "base/util.h"

/*
 * Gives a descriptor of $PINSPECT_DIR, else $XDG_RUNTIME_DIR/pinspect, else pinspect-UID in the
 * temporary folder, or -errno. Makes the folder if need be, with mode 0700. Refuses one that is
 * another user's, or that others can write to.
 */
PI_MUST_CHECK int pi_runtime_dir_open(struct pi_err *err);

/* Makes or replaces a file of mode 0600 in it. A reader sees the old file or all of the new one. */
PI_MUST_CHECK int pi_runtime_dir_write(int dir, const char *name, const void *bytes, size_t size,
				       struct pi_err *err);

#endif
