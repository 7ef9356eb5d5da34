#include "record/core/samples.h"

#include "record/sources/jvm/continuations.h"
#include "record/sources/jvm/jvm_samples.h"

#define DEEP_COPY ((size_t)60 << 10)
#define MANY_CUT_STACKS 100

void pi_recorder_add_unwound(struct pi_recorder *recorder, struct pi_record *record)
{
	const struct pi_planned_event *planned = &recorder->plan.events[record->sample.event];
	uint32_t *frames = recorder->frames.items;
	size_t depth = recorder->frames.count;

	for (size_t i = 0; i < depth / 2; i++) {
		uint32_t inner = frames[i];
		frames[i] = frames[depth - 1 - i];
		frames[depth - 1 - i] = inner;
	}
	record->type = PI_RECORD_SAMPLE;
	record->sample.frames = frames;
	record->sample.depth = (uint32_t)depth;
	if (planned->kind != PI_EVENT_WALL)
		pi_recorder_add_sample(recorder, record);
	if (planned->event == PI_CPU_TIME && recorder->thread_table.wall_event >= 0 && record->tid)
		pi_wall_add_running(recorder, record,
				    record->sample.weight * (planned->by_kernel
								     ? pi_event_set_period(planned)
								     : pi_planned_period(planned)));
	recorder->frames.count = 0;
}

void pi_recorder_take_from_agent(struct pi_recorder *recorder, struct pi_target *target,
				 const struct pi_agent_sample *sample)
{
	if (sample->source >= recorder->settings.source_count) {
		pi_jvm_samples_take(recorder, target, sample);
		return;
	}

	struct pi_record record = {
		/* An ending thread repeats its last sample, which may be older than the file. */
		.time_ns = PI_MAX(sample->time_ns, recorder->file_began_ns),
		.pid = (uint32_t)target->pid,
		.tid = target->link->same_pids ? sample->tid
					       : pi_target_outer_tid(target, sample->tid),
		.sample.event = (uint32_t)recorder->settings.sources[sample->source].event,
		.sample.weight = sample->weight,
	};
	pi_target_announce(recorder, target, record.tid, sample->thread_name, sample->time_ns);
	pi_unsampled_take_sample(recorder, &record);
	record.sample.status = pi_unwind(pi_target_process(recorder, target), sample->regs,
					 &sample->stack, &recorder->frames)
				       .status;
	pi_link_offer_offsets(target->link, target->process);
	pi_thread_help_count(recorder, record.tid, &sample->stack);
	if (record.sample.status == PI_STACK_WHOLE &&
	    pi_tentative_is_refuted(&recorder->live_stacks.tentative, &record,
				    sample->regs->r[PI_SP], &recorder->frames))
		pi_live_stacks_distrust(&recorder->live_stacks, record.pid);
	pi_jit_code_mark(recorder, target->process, sample->regs->r[PI_PC], &record);
	pi_recorder_add_unwound(recorder, &record);
}

/* In the middle of exec or exit, a thread has no user stack: its first frame is the kernel's. */
static bool has_user_stack(struct pi_process *process, const struct pi_perf_record *record)
{
	const struct pi_regs *regs = &record->sample.regs;

	return regs->known && (record->sample.stack.pieces[0].size > 0 ||
			       pi_process_mapping_at(process, regs->r[PI_PC]));
}

static void add_truncated(struct pi_recorder *recorder, struct pi_target *target,
			  const struct pi_perf_record *sample, const struct pi_unwound *unwound,
			  struct pi_record *record)
{
	size_t certain = recorder->frames.count;
	bool is_deep = sample->sample.stack.pieces[0].size > DEEP_COPY;

	/* A copy that ended at an untouched page needs no helper: the first snapshot of the stack
	 * maps it. */
	if (is_deep || pi_process_hotspot_at(target->process, unwound->last.r[PI_PC]))
		pi_thread_help_begin(recorder, target, sample->tid);
	enum pi_callers finish = pi_live_stack_finish(recorder, target, sample, unwound);
	if (finish != PI_CALLERS_UNKNOWN)
		record->sample.status = PI_STACK_WHOLE;
	else if (is_deep && !target->link && !recorder->plan.attached &&
		 ++target->cut_stacks == MANY_CUT_STACKS)
		pi_recorder_note(
			recorder, target->pid,
			"Process %d (%s) has stacks that are deeper than the kernel copies "
			"and change too fast to be read, so they are truncated. --engine "
			"timer copies up to 2 MB.",
			target->pid, target->name);
	if (finish != PI_CALLERS_TENTATIVE ||
	    !pi_tentative_hold(recorder, (struct pi_tentative_sample){
						 .record = *record,
						 .certain = PI_MIN(certain, recorder->frames.count),
						 .callers = recorder->frames.count - unwound->depth,
						 .cut_sp = unwound->last.r[PI_SP],
					 }))
		pi_recorder_add_unwound(recorder, record);
}

void pi_recorder_take_from_kernel(struct pi_recorder *recorder, struct pi_target *target,
				  const struct pi_perf_record *sample)
{
	bool helped = pi_thread_help_covers(recorder, sample);

	if (helped && sample->sample.kernel_depth == 0)
		return;

	struct pi_process *process = pi_target_process(recorder, target);
	struct pi_record record = {
		.time_ns = sample->time_ns,
		.pid = sample->pid,
		.tid = sample->tid,
		.sample.event = sample->tag,
		.sample.weight = 1,
	};
	bool passes_signal = pi_kernel_frames_add(&recorder->kernel_frames, recorder->modules.names,
						  sample->sample.kernel_pcs,
						  sample->sample.kernel_depth, &recorder->frames);
	struct pi_unwound unwound = { .status = PI_STACK_WHOLE };
	if (has_user_stack(process, sample))
		unwound = pi_unwind(process, &sample->sample.regs, &sample->sample.stack,
				    &recorder->frames);
	record.sample.status = unwound.status;
	/* The helper's own period covers the time of its signal and of its handler. */
	if (helped &&
	    (passes_signal || pi_frames_in_handler(recorder->modules.names, &recorder->frames) ||
	     pi_is_signal_return(process, sample->sample.regs.r[PI_PC]))) {
		recorder->frames.count = 0;
		return;
	}
	pi_target_announce(recorder, target, sample->tid, NULL, sample->time_ns);
	pi_unsampled_take_sample(recorder, &record);
	if (sample->sample.kernel_depth == 0)
		pi_jit_code_mark(recorder, process, sample->sample.regs.r[PI_PC], &record);
	if (unwound.status == PI_STACK_TRUNCATED)
		add_truncated(recorder, target, sample, &unwound, &record);
	else
		pi_recorder_add_unwound(recorder, &record);
}
