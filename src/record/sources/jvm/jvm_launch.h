/* jvm_launch.h: gives the agent of alloc, lock and calls to each JVM that the command starts,
 * through agent/jvm_hook/, and names those that went without it. */
#ifndef PI_RECORD_SOURCES_JVM_JVM_LAUNCH_H
#define PI_RECORD_SOURCES_JVM_JVM_LAUNCH_H

#include "record/core/targets.h"

/* Changes our own environment, for the command to inherit, if the plan has such an event. */
PI_MUST_CHECK int pi_jvm_launch_set_environment(const struct pi_recording *recording,
						enum pi_program_kind program, struct pi_err *err);

/* Call before the processes that have ended are retired. */
void pi_jvm_launch_check(struct pi_recording *recording, enum pi_flush_reason reason);

#endif
