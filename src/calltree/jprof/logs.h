/* logs.h: JProf's files and messages. All of it is safe from any thread. */
#ifndef PI_CALLTREE_JPROF_LOGS_H
#define PI_CALLTREE_JPROF_LOGS_H

#include <limits.h>

#include "calltree/jprof/options.h"

struct pi_jprof_log {
	FILE *out; /* NULL while it is closed */
	char path[PATH_MAX];
};

/* FOLDER/log-KIND.NUMBER_PID, without a number or pid that is 0. False if that is too long. */
bool pi_jprof_log_path(const struct pi_jprof_options *options, const char *kind, unsigned number,
		       uint32_t pid, char path[PATH_MAX]);

/* Makes or empties that file. A playback's gets the suffix p. */
PI_MUST_CHECK int pi_jprof_log_open(struct pi_jprof_log *log,
				    const struct pi_jprof_options *options, const char *kind,
				    unsigned number, uint32_t pid, struct pi_err *err);

/* Fails if anything could not be written. Accepts a closed log. */
PI_MUST_CHECK int pi_jprof_log_close(struct pi_jprof_log *log, struct pi_err *err);

/* Writes log-rt.NUMBER. */
PI_MUST_CHECK int pi_jprof_write_trees(const struct pi_jprof_options *options,
				       const struct pi_call_profile *profile, unsigned number,
				       struct pi_err *err);

/* Makes LOGPATH if need be and checks it, and starts VERBOSE and VERBMSG. */
PI_MUST_CHECK int pi_jprof_logs_begin(const struct pi_jprof_options *options, struct pi_err *err);

/* A line for standard error and log-msg. The second shows only where it was asked for. */
__attribute__((format(printf, 1, 2))) void pi_jprof_warn(const char *format, ...);
__attribute__((format(printf, 1, 2))) void pi_jprof_tell(const char *format, ...);

#endif
