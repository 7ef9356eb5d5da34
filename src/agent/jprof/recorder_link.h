/* recorder_link.h: the agent's end of RECORDING=, which takes the place of control.h. A thread
 * sends the changes of the trees twice a second, and takes the probes out when the recorder ends or
 * dies. */
#ifndef PI_AGENT_JPROF_RECORDER_LINK_H
#define PI_AGENT_JPROF_RECORDER_LINK_H

#include "agent/jprof/agent.h"

PI_MUST_CHECK int pi_recorder_link_open(const struct pi_jprof_options *options, struct pi_err *err);

/* Starts the thread, which starts the collection unless START has. */
PI_MUST_CHECK int pi_recorder_link_serve(struct pi_err *err);

/* Waits for the thread's end. */
void pi_recorder_link_close(void);

/* Waits for a recorder that is slow, but not for one that stands still. */
void pi_recorder_link_send(const struct pi_call_profile *profile, bool is_last);

#endif
