/* probes.h: each tries a mechanism in the calling thread, without a signal or a child process. It
 * gives 0 or -errno, and either way a few words in `why`. */
#ifndef PI_AGENT_PERFUTIL_PROBES_H
#define PI_AGENT_PERFUTIL_PROBES_H

#include "base/error.h"

int pi_probe_time_sampling(struct pi_err *why);
int pi_probe_event_sampling(struct pi_err *why);
int pi_probe_java_by_time(struct pi_err *why);
int pi_probe_java_by_event(struct pi_err *why);
int pi_probe_cpu_times(struct pi_err *why);
int pi_probe_thread_time(struct pi_err *why);
int pi_probe_cpi(struct pi_err *why);
int pi_probe_counters(struct pi_err *why);
int pi_probe_named_counters(struct pi_err *why);
int pi_probe_interrupts(struct pi_err *why);
int pi_probe_dispatches(struct pi_err *why);

#endif
