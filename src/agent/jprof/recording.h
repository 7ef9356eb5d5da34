/* recording.h: a recording that the agent writes by itself. A zeroed struct is closed. */
#ifndef PI_AGENT_JPROF_RECORDING_H
#define PI_AGENT_JPROF_RECORDING_H

#include "agent/jprof/agent.h"

struct pi_jprof_recording {
	struct pi_names *names;
	struct pi_writer *writer;
	uint32_t pid;
};

/* Borrows `fd`, and adds the session, the event and the process. */
PI_MUST_CHECK int pi_jprof_recording_begin(struct pi_jprof_recording *recording, int fd,
					   const struct pi_record *event, struct pi_err *err);

/* Completes and closes it. Accepts one that is closed. */
PI_MUST_CHECK int pi_jprof_recording_end(struct pi_jprof_recording *recording, struct pi_err *err);

#endif
