/* jvm_agent.h: loads the sampler into a running JVM, and takes its pool. */
#ifndef PI_RECORD_ATTACH_JVM_AGENT_H
#define PI_RECORD_ATTACH_JVM_AGENT_H

#include "record/core/targets.h"

/* Gives the target a link. If we may not read the JVM's memory, the agent permits it. */
PI_MUST_CHECK int pi_jvm_agent_start(struct pi_recording *recording, struct pi_target *target,
				     bool readable, struct pi_err *err);

#endif
