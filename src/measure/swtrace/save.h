/* save.h: writes what the facility holds as a recording. Tracing goes on meanwhile. */
#ifndef PI_MEASURE_SWTRACE_SAVE_H
#define PI_MEASURE_SWTRACE_SAVE_H

#include "base/error.h"
#include "base/util.h"

/* The file is replaced only by a whole new one. A link is refused. */
PI_MUST_CHECK int pi_swtrace_save(const char *path, struct pi_err *err);

PI_MUST_CHECK int pi_swtrace_save_to(int fd, struct pi_err *err);

/* Returns a descriptor of a stream's file, which must be a regular one, or -errno. */
PI_MUST_CHECK int pi_swtrace_open_stream(const char *path, int flags, struct pi_err *err);

#endif
