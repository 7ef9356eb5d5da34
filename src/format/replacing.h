/* replacing.h: keeps a recording from being written over a file of another kind. */
#ifndef PI_FORMAT_REPLACING_H
#define PI_FORMAT_REPLACING_H

#include "base/error.h"
#include "base/util.h"

/* Fails if `name` in `folder` is a regular file that is neither empty nor a recording, or cannot be
 * read. The message calls it `path`. */
PI_MUST_CHECK int pi_check_replaceable(int folder, const char *name, const char *path,
				       struct pi_err *err);

#endif
