/* calibration.h: measures what the probes add to each source, by calls that do nothing. */
#ifndef PI_AGENT_JPROF_PROBES_CALIBRATION_H
#define PI_AGENT_JPROF_PROBES_CALIBRATION_H

#include "agent/jprof/agent.h"

/* Forgets what was measured, and loads the file of USESTATS or CALSTATS. */
PI_MUST_CHECK int pi_calibration_open(struct pi_err *err);

/* Improves the collection's costs, unless USESTATS forbids it. Takes about 20 ms. */
void pi_calibrate(JNIEnv *jni);

/* To the file of CALSTATS, if there is one. */
PI_MUST_CHECK int pi_calibration_store(struct pi_err *err);

#endif
