/* sampler.h: unwinds the samples of perf events and timers, and adds them to the recording. */
#ifndef PI_RECORD_SOURCES_CPU_SAMPLER_H
#define PI_RECORD_SOURCES_CPU_SAMPLER_H

#include "record/core/targets.h"
#include "record/sources/cpu/jit_code.h"
#include "record/sources/cpu/kernel_frames.h"
#include "record/sources/cpu/live_stack.h"
#include "record/sources/jvm/thread_help.h"

struct pi_sampler {
	struct pi_recording *recording;
	struct pi_kernel_frames kernel_frames;
	struct pi_jit_code jit_code;
	struct pi_live_stacks live_stacks;
	struct pi_thread_help thread_help;
};

/* Takes a zeroed sampler. */
void pi_sampler_init(struct pi_sampler *sampler, struct pi_recording *recording);
void pi_sampler_release(struct pi_sampler *sampler);

void pi_sampler_take_from_agent(struct pi_sampler *sampler, struct pi_target *target,
				const struct pi_agent_sample *sample);
void pi_sampler_take_from_kernel(struct pi_sampler *sampler, struct pi_target *target,
				 const struct pi_perf_record *sample);

void pi_sampler_end_round(struct pi_sampler *sampler);
void pi_sampler_flush(struct pi_sampler *sampler, enum pi_flush_reason reason);

/* Call it before the table of names is replaced. */
void pi_sampler_forget_names(struct pi_sampler *sampler);

#endif
