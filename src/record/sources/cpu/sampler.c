#include "record/sources/cpu/sampler.h"

#include "record/sources/cpu/unsampled.h"
#include "record/sources/jvm/continuations.h"
#include "record/sources/jvm/jvm_samples.h"

#define DEEP_COPY ((size_t)60 << 10)
#define MANY_CUT_STACKS 100

/* So many walks must have ended in the same frame before copies are cut this far above it. */
#define AGREEING_WALKS 16
#define FIRST_FRAME_ROOM 256

const struct pi_event_source pi_cpu_source = {
	.name = "cpu",
	.summary = "the stacks that use CPU time (the default)",
	.unit = PI_UNIT_CPU_NS,
	.traits = PI_TRAIT_STACKS,
	.needs = PI_NEEDS_SAMPLER,
};

const struct pi_event_source pi_counter_source = {
	.unit = PI_UNIT_COUNT,
	.traits = PI_TRAIT_STACKS,
	.needs = PI_NEEDS_SAMPLER | PI_NEEDS_PERF_EVENT,
};

void pi_sampler_init(struct pi_sampler *sampler, struct pi_recording *recording)
{
	sampler->recording = sampler->jit_code.recording = sampler->thread_help.recording =
		recording;
	sampler->live_stacks.recording = sampler->live_stacks.tentative.recording = recording;
	if (recording->plan.kernel_mode && pi_plan_needs(&recording->plan, PI_NEEDS_SAMPLER))
		pi_kernel_frames_open(&sampler->kernel_frames);
}

void pi_sampler_release(struct pi_sampler *sampler)
{
	pi_thread_help_release(&sampler->thread_help);
	pi_live_stacks_release(&sampler->live_stacks);
	pi_kernel_frames_release(&sampler->kernel_frames);
	pi_jit_code_clear(&sampler->jit_code);
}

void pi_sampler_take_from_agent(struct pi_sampler *sampler, struct pi_target *target,
				const struct pi_agent_sample *sample)
{
	struct pi_recording *recording = sampler->recording;

	if (sample->source >= recording->settings.source_count) {
		pi_jvm_samples_take(recording, target, sample);
		return;
	}

	struct pi_record record = {
		/* An ending thread repeats its last sample, which may be older than the file. */
		.time_ns = PI_MAX(sample->time_ns, recording->file_began_ns),
		.pid = (uint32_t)target->pid,
		.tid = target->link->same_pids ? sample->tid
					       : pi_target_outer_tid(target, sample->tid),
		.sample.event = (uint32_t)recording->settings.sources[sample->source].event,
		.sample.weight = sample->weight,
	};
	pi_target_announce(recording, target, record.tid, sample->thread_name, sample->time_ns);
	pi_unsampled_take_sample(recording->unsampled, &record);
	record.sample.status = pi_recording_unwind(recording, pi_target_process(recording, target),
						   sample->regs, &sample->stack)
				       .status;
	pi_link_offer_offsets(target->link, target->process);
	pi_thread_help_count(&sampler->thread_help, record.tid, &sample->stack);
	if (record.sample.status == PI_STACK_WHOLE &&
	    pi_tentative_is_refuted(&sampler->live_stacks.tentative, &record,
				    sample->regs->r[PI_SP], &recording->frames))
		pi_live_stacks_distrust(&sampler->live_stacks, record.pid);
	pi_jit_code_mark(&sampler->jit_code, target->process, sample->regs->r[PI_PC], &record);
	pi_recording_add_unwound(recording, &record);
}

/* In the middle of exec or exit, a thread has no user stack: its first frame is the kernel's. */
static bool has_user_stack(struct pi_process *process, const struct pi_perf_record *record)
{
	const struct pi_regs *regs = &record->sample.regs;

	return regs->known && (record->sample.stack.pieces[0].size > 0 ||
			       pi_process_mapping_at(process, regs->r[PI_PC]));
}

static void add_truncated(struct pi_sampler *sampler, struct pi_target *target,
			  const struct pi_perf_record *sample, const struct pi_unwound *unwound,
			  struct pi_record *record)
{
	struct pi_recording *recording = sampler->recording;
	size_t certain = recording->frames.count;
	bool is_deep = sample->sample.stack.pieces[0].size > DEEP_COPY;

	/* A copy that ended at an untouched page needs no helper: the first snapshot of the stack
	 * maps it. */
	if (is_deep || pi_process_is_runtime_code(target->process, unwound->last.r[PI_PC]))
		pi_thread_help_begin(&sampler->thread_help, target, sample->tid);
	enum pi_callers finish =
		pi_live_stack_finish(&sampler->live_stacks, target, sample, unwound);
	if (finish != PI_CALLERS_UNKNOWN)
		record->sample.status = PI_STACK_WHOLE;
	else if (is_deep && !target->link && !recording->plan.attached &&
		 ++target->cut_stacks == MANY_CUT_STACKS)
		pi_recording_note(
			recording, target->pid,
			"Process %d (%s) has stacks that are deeper than the kernel copies "
			"and change too fast to be read, so they are truncated. --engine "
			"timer copies up to 2 MB.",
			target->pid, target->name);
	if (finish != PI_CALLERS_TENTATIVE ||
	    !pi_tentative_hold(&sampler->live_stacks.tentative,
			       (struct pi_tentative_sample){
				       .record = *record,
				       .certain = PI_MIN(certain, recording->frames.count),
				       .callers = recording->frames.count - unwound->depth,
				       .cut_sp = unwound->last.r[PI_SP],
			       }))
		pi_recording_add_unwound(recording, record);
}

/* Above a thread's first frame lie its thread-local variables or the environment, which are often
 * half of the kernel's copy. A thread that runs on several stacks keeps whole copies. */
static void learn_stack_end(struct pi_perf_pump *pump, struct pi_target *target, uint32_t tid,
			    const struct pi_unwound *unwound)
{
	struct pi_thread *thread = pi_map_get(&target->threads, tid);
	uint64_t sp = unwound->last.r[PI_SP];

	if (!thread || thread->first_frame_sp == UINT64_MAX || unwound->status == PI_STACK_BROKEN ||
	    unwound->depth == 0 || !sp)
		return;
	if (unwound->status == PI_STACK_WHOLE && (thread->first_frame_sp ?: sp) == sp) {
		thread->first_frame_sp = sp;
		if (++thread->whole_walks == AGREEING_WALKS)
			pi_perf_pump_set_stack_end(pump, tid, sp + FIRST_FRAME_ROOM);
	} else if (thread->whole_walks >= AGREEING_WALKS) {
		thread->first_frame_sp = UINT64_MAX;
		pi_perf_pump_set_stack_end(pump, tid, 0);
	} else {
		thread->first_frame_sp = thread->whole_walks = 0;
	}
}

void pi_sampler_take_from_kernel(struct pi_sampler *sampler, struct pi_target *target,
				 const struct pi_perf_record *sample)
{
	struct pi_recording *recording = sampler->recording;

	if (sample->sample.kernel_depth == 0 &&
	    pi_thread_help_covers(&sampler->thread_help, sample))
		return;

	struct pi_process *process = pi_target_process(recording, target);
	struct pi_record record = {
		.time_ns = sample->time_ns,
		.pid = sample->pid,
		.tid = sample->tid,
		.sample.event = sample->tag,
		.sample.weight = 1,
	};
	bool passes_signal = pi_kernel_frames_add(&sampler->kernel_frames, recording->modules.names,
						  sample->sample.kernel_pcs,
						  sample->sample.kernel_depth, &recording->frames);
	struct pi_unwound unwound = { .status = PI_STACK_WHOLE };
	if (has_user_stack(process, sample))
		unwound = pi_recording_unwind(recording, process, &sample->sample.regs,
					      &sample->sample.stack);
	record.sample.status = unwound.status;
	/* The helper's own period covers the time of its signal and of its handler. */
	if (pi_thread_help_signals(&sampler->thread_help, sample) &&
	    (passes_signal || pi_frames_in_handler(recording->modules.names, &recording->frames) ||
	     pi_is_signal_return(process, sample->sample.regs.r[PI_PC]))) {
		recording->frames.count = 0;
		return;
	}
	pi_target_announce(recording, target, sample->tid, NULL, sample->time_ns);
	learn_stack_end(recording->perf.pump, target, sample->tid, &unwound);
	pi_unsampled_take_sample(recording->unsampled, &record);
	if (sample->sample.kernel_depth == 0)
		pi_jit_code_mark(&sampler->jit_code, process, sample->sample.regs.r[PI_PC],
				 &record);
	if (unwound.status == PI_STACK_TRUNCATED)
		add_truncated(sampler, target, sample, &unwound, &record);
	else
		pi_recording_add_unwound(recording, &record);
}

void pi_sampler_end_round(struct pi_sampler *sampler)
{
	pi_live_stacks_end_round(&sampler->live_stacks);
	pi_thread_help_end_round(&sampler->thread_help);
}

void pi_sampler_flush(struct pi_sampler *sampler, enum pi_flush_reason reason)
{
	struct pi_tentative *tentative = &sampler->live_stacks.tentative;

	if (reason != PI_FLUSH || pi_tentative_is_due(tentative, sampler->recording->round_ns))
		pi_tentative_settle(tentative, 0);
}

void pi_sampler_forget_names(struct pi_sampler *sampler)
{
	pi_tentative_settle(&sampler->live_stacks.tentative, 0);
	pi_map_clear(&sampler->kernel_frames.frames);
}
