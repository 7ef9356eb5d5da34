/* jvm_samples.h: the events alloc, live, lock and holders, from what a JVM's agent sends. */
#ifndef PI_RECORD_SOURCES_JVM_JVM_SAMPLES_H
#define PI_RECORD_SOURCES_JVM_JVM_SAMPLES_H

#include "record/core/targets.h"

void pi_jvm_samples_take(struct pi_recorder *recorder, struct pi_target *target,
			 const struct pi_agent_sample *sample);

/* Adds the samples of the target's objects that are still live, and forgets them. */
void pi_jvm_samples_finish(struct pi_recorder *recorder, struct pi_target *target);
void pi_jvm_samples_forget(struct pi_target *target);

/* At the start of a further file: tells again what is live. */
void pi_jvm_samples_repeat(struct pi_recorder *recorder);

/* Moves the stacks that are kept to another table. */
void pi_jvm_samples_switch_names(struct pi_recorder *recorder, const struct pi_names *from,
				 struct pi_names *to);

#endif
