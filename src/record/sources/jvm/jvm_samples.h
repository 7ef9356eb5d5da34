/* jvm_samples.h: the events alloc, live, lock and holders, from what a JVM's agent sends. */
#ifndef PI_RECORD_SOURCES_JVM_JVM_SAMPLES_H
#define PI_RECORD_SOURCES_JVM_JVM_SAMPLES_H

#include "record/core/targets.h"

void pi_jvm_samples_take(struct pi_recording *recording, struct pi_target *target,
			 const struct pi_agent_sample *sample);

void pi_jvm_samples_forget(struct pi_target *target);

/* Appends to the recording's frames those in the text, or without one those of the sample's stack.
 */
enum pi_stack_status pi_jvm_samples_read_stack(struct pi_recording *recording,
					       struct pi_target *target,
					       const struct pi_agent_sample *sample,
					       struct pi_record_bytes text);

#endif
