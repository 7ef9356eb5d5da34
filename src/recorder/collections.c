#include "recorder/collections.h"

#include "target/hotspot/collectors.h"

#define LOOK_EVERY_NS (50 * PI_MS)

static void place_last(struct pi_recorder *recorder, uint32_t pid, const struct pi_pauses *pauses)
{
	uint32_t name = pi_names_add_string(recorder->modules.names, pauses->collector,
					    strlen(pauses->collector));

	pi_writer_add(recorder->writer,
		      &(struct pi_record){ .type = PI_RECORD_TASK_BEGIN,
					   .time_ns = pauses->last_start_ns,
					   .pid = pid,
					   .task_begin = { .name = name, .kind = PI_TASK_GC } });
	pi_writer_add(recorder->writer, &(struct pi_record){ .type = PI_RECORD_TASK_END,
							     .time_ns = pauses->last_end_ns,
							     .pid = pid,
							     .task_end.kind = PI_TASK_GC });
}

static void add_pauses(struct pi_recorder *recorder, struct pi_subject *subject,
		       const struct pi_pauses *pauses)
{
	uint32_t pid = (uint32_t)subject->pid;

	/* A journal has every pause, so none may be placed twice. This may be its first. */
	if (subject->journals && !subject->tells_pauses)
		pi_journals_drain(recorder);
	if (!subject->tells_pauses)
		place_last(recorder, pid, pauses);
	pi_writer_add(recorder->writer,
		      &(struct pi_record){ .type = PI_RECORD_COLLECTIONS,
					   .time_ns = pauses->last_end_ns,
					   .pid = pid,
					   .collections = { pauses->count, pauses->total_ns,
							    pauses->collector } });
}

static bool is_only_of_jvms(const struct pi_plan *plan)
{
	for (size_t i = 0; i < plan->count; i++)
		if (plan->events[i].kind != PI_EVENT_JVM && plan->events[i].kind != PI_EVENT_CALLS)
			return false;
	return plan->count > 0;
}

/* Otherwise a sample leads us to the JVM, but calls and a run without contention have none. */
static void look_for_jvm(struct pi_recorder *recorder, struct pi_subject *subject)
{
	if (!is_only_of_jvms(&recorder->plan) || subject->ended ||
	    recorder->round_ns - subject->maps_read_ns < LOOK_EVERY_NS)
		return;

	struct pi_process *process = pi_subject_process(recorder, subject);
	subject->maps_read_ns = recorder->round_ns;
	pi_process_read_maps(process, false);
	pi_process_look_for_hotspot(process);
	/* Such a note is about sampled stacks. */
	if (!pi_plan_has_jvm_events(&recorder->plan))
		process->note[0] = '\0';
}

void pi_collections_add(struct pi_recorder *recorder, struct pi_subject *subject)
{
	struct pi_pauses pauses;

	/* Of a JVM that was running, the first look would tell of its whole past. */
	if (recorder->plan.attached)
		return;
	if (!subject->process->hotspot)
		look_for_jvm(recorder, subject);
	if (!subject->process->hotspot)
		return;
	pi_memory_forget(&subject->process->memory);
	for (unsigned i = 0; i < PI_MAX_COLLECTORS; i++)
		if (pi_hotspot_pauses(subject->process->hotspot, i, &pauses) &&
		    pauses.last_end_ns <= pi_now() + PI_MS)
			add_pauses(recorder, subject, &pauses);
}
