#include "record/core/recording.h"

#include "record/sources/cpu/unsampled.h"
#include "record/sources/jvm/jvm_help.h"

void *pi_recording_state_of(const struct pi_recording *recording,
			    const struct pi_event_source *source)
{
	for (size_t i = 0; i < recording->source_count; i++)
		if (recording->sources[i].ops == source->ops)
			return recording->sources[i].state;
	return NULL;
}

int pi_recording_watch(struct pi_recording *recording, struct pi_perf_target target,
		       struct pi_err *err)
{
	struct pi_event_set *set = &recording->perf;

	if (set->roots == 0) {
		int rc = pi_event_set_open(set, &recording->plan,
					   pi_jvm_help_listener(recording->jvm_help), err);
		if (rc < 0)
			return rc;
		recording->takes_sideband = set->side_band != NULL;
	}
	int rc = pi_event_set_add(set, &recording->plan, target);
	if (rc == 0)
		pi_session_locks_watch(&recording->locks, &recording->plan, set, &target);
	recording->inherits = target.tid >= 0;
	return rc < 0 ? pi_perf_explain(-rc, recording->plan.kernel_mode, err) : 0;
}

void pi_recording_lose(struct pi_recording *recording, pid_t pid, uint32_t event, uint64_t weight)
{
	if (weight == 0)
		return;
	recording->totals.lost += weight;
	pi_unsampled_lose(recording->unsampled, event, weight);
	pi_writer_add(recording->writer, &(struct pi_record){ .type = PI_RECORD_LOST,
							      .time_ns = recording->round_ns,
							      .pid = (uint32_t)pid,
							      .lost = { event, weight } });
}

void pi_recording_add_sample(struct pi_recording *recording, const struct pi_record *sample)
{
	pi_writer_add(recording->writer, sample);
	pi_unsampled_add_sample(recording->unsampled, sample);
	recording->totals.samples += sample->sample.weight;
	if (sample->sample.status != PI_STACK_WHOLE)
		recording->totals.partial += sample->sample.weight;
}

void pi_recording_use_frames(struct pi_recording *recording, struct pi_record *sample)
{
	uint32_t *frames = recording->frames.items;
	size_t depth = recording->frames.count;

	for (size_t i = 0; i < depth / 2; i++)
		PI_SWAP(frames[i], frames[depth - 1 - i]);
	sample->type = PI_RECORD_SAMPLE;
	sample->sample.frames = frames;
	sample->sample.depth = (uint32_t)depth;
}

void pi_recording_add_unwound(struct pi_recording *recording, struct pi_record *sample)
{
	pi_recording_use_frames(recording, sample);
	if (pi_planned_is_on_cpu(&recording->plan.events[sample->sample.event]))
		pi_recording_add_sample(recording, sample);
	PI_EACH_SOURCE(recording, on_sample, sample);
	recording->frames.count = 0;
}

struct pi_unwound pi_recording_unwind(struct pi_recording *recording, struct pi_process *process,
				      const struct pi_regs *regs, const struct pi_stack *stack)
{
	return recording->unwound
		       ? pi_walk_batch_take(pi_take(recording->unwound), &recording->frames)
		       : pi_unwind(process, regs, stack, &recording->frames);
}

void pi_recording_add_span(struct pi_recording *recording, struct pi_record task, uint64_t end_ns)
{
	const struct pi_task_begin_record begin = task.task_begin;

	task.type = PI_RECORD_TASK_BEGIN;
	pi_writer_add(recording->writer, &task);
	task.type = PI_RECORD_TASK_END;
	task.time_ns = end_ns;
	task.task_end = (struct pi_task_end_record){
		.kind = begin.kind, .name = begin.name, .domain = begin.domain, .id = begin.id
	};
	pi_writer_add(recording->writer, &task);
}
