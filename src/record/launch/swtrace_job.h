/* swtrace_job.h: the work of the trace facility's detached recorder. */
#ifndef PI_RECORD_LAUNCH_SWTRACE_JOB_H
#define PI_RECORD_LAUNCH_SWTRACE_JOB_H

#include "protocol/swtrace/settings.h"

/* Does the job that the settings in folder `dir` hold, until they change or are removed. Closes
 * `ready` once it records. */
PI_MUST_CHECK int pi_swtrace_do_job(int dir, int ready, struct pi_err *err);

#endif
