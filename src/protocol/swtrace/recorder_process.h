/* recorder_process.h: starts and stops the detached `pinspect` that streams hooks and records the
 * system majors. One such process does one job: a change of the job ends it and starts another. */
#ifndef PI_PROTOCOL_SWTRACE_RECORDER_PROCESS_H
#define PI_PROTOCOL_SWTRACE_RECORDER_PROCESS_H

#include "protocol/swtrace/settings.h"

/* The recorder is run as `pinspect swtrace --serve`, with the facility's folder at this
 * descriptor. */
#define PI_SWTRACE_SERVE "--serve"
#define PI_SWTRACE_SERVE_DIR 3

/* The recorder holds a lock on this file, and writes into it why it failed. */
#define PI_SWTRACE_RECORDER_FILE PI_SWTRACE_FILE_PREFIX "recorder"

/* Unless it streams, it adds recordings to the first; to wrap, it renames that to the second. */
#define PI_SWTRACE_SYSTEM_FILE PI_SWTRACE_FILE_PREFIX "system"
#define PI_SWTRACE_OLDER_SYSTEM_FILE PI_SWTRACE_FILE_PREFIX "system-older"

/* The instruction tracer adds its recordings to this. */
#define PI_SWTRACE_ITRACE_FILE PI_SWTRACE_FILE_PREFIX "itrace"

/* The `pinspect` to run. NULL: the one that was installed with this library, or else on $PATH. */
extern const char *pi_swtrace_program;

struct pi_swtrace_job {
	uint32_t majors; /* PI_MAJOR_BITs */
	bool streams;
	struct pi_tprof_tick tick;
};

struct pi_swtrace_job pi_swtrace_job_of(const struct pi_swtrace_settings *settings);

static inline bool pi_swtrace_needs_recorder(const struct pi_swtrace_settings *settings)
{
	struct pi_swtrace_job job = pi_swtrace_job_of(settings);

	return job.majors || job.streams;
}

/* Runs `pinspect swtrace ROLE`, which ends once the child that it leaves behind has begun. */
PI_MUST_CHECK int pi_swtrace_run_command(int dir, const char *role, struct pi_err *err);

/* Makes the caller the facility's recorder. Returns a descriptor to keep open, or -errno. */
PI_MUST_CHECK int pi_swtrace_become_recorder(int dir, struct pi_err *err);

bool pi_swtrace_has_recorder(int dir);

/* Commits the settings, and waits until the recorder, if there is one, has finished its file. */
PI_MUST_CHECK int pi_swtrace_stop_recorder(struct pi_swtrace *facility, struct pi_err *err);

/* Starts one if the settings have a job and there is none, and waits until it records. Only a
 * stream fails with it; otherwise hooks go on, and the cause is kept for
 * pi_swtrace_recorder_error(). */
PI_MUST_CHECK int pi_swtrace_start_recorder(struct pi_swtrace *facility, struct pi_err *err);

/* Adds a cause of failure. */
void pi_swtrace_report_error(int dir, const char *text);

/* Returns the first cause since the last discard, or false. */
bool pi_swtrace_recorder_error(int dir, struct pi_err *error_flags);

#endif
