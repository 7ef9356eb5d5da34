/* samples.h: unwinds a sample of the current round, and adds it to the recording. */
#ifndef PI_RECORD_CORE_SAMPLES_H
#define PI_RECORD_CORE_SAMPLES_H

#include "record/core/targets.h"

void pi_recorder_take_from_agent(struct pi_recorder *recorder, struct pi_target *target,
				 const struct pi_agent_sample *sample);
void pi_recorder_take_from_kernel(struct pi_recorder *recorder, struct pi_target *target,
				  const struct pi_perf_record *sample);

/* Adds it with the recorder's list of frames, innermost first, and empties that. */
void pi_recorder_add_unwound(struct pi_recorder *recorder, struct pi_record *sample);

#endif
