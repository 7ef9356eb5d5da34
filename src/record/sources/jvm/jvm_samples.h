/* jvm_samples.h: the events alloc, live, lock and holders, from what a JVM's agent sends. */
#ifndef PI_RECORD_SOURCES_JVM_JVM_SAMPLES_H
#define PI_RECORD_SOURCES_JVM_JVM_SAMPLES_H

#include "record/core/targets.h"

void pi_jvm_samples_take(struct pi_recording *recording, struct pi_target *target,
			 const struct pi_agent_sample *sample);

void pi_jvm_samples_forget(struct pi_target *target);

#endif
