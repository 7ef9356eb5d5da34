#include "recorder/collections.h"

#include "target/hotspot/collectors.h"

static void add_pauses(struct pi_recorder *recorder, uint32_t pid, const struct pi_pauses *pauses)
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
	pi_writer_add(recorder->writer,
		      &(struct pi_record){ .type = PI_RECORD_COLLECTIONS,
					   .time_ns = pauses->last_end_ns,
					   .pid = pid,
					   .collections = { pauses->count, pauses->total_ns,
							    pauses->collector } });
}

void pi_collections_add(struct pi_recorder *recorder, struct pi_subject *subject)
{
	struct pi_pauses pauses;

	/* Of a JVM that was running, the first look would tell of its whole past. */
	if (!subject->process->hotspot || recorder->plan.attached)
		return;
	pi_memory_forget(&subject->process->memory);
	for (unsigned i = 0; i < PI_MAX_COLLECTORS; i++)
		if (pi_hotspot_pauses(subject->process->hotspot, i, &pauses) &&
		    pauses.last_end_ns <= pi_now() + PI_MS)
			add_pauses(recorder, (uint32_t)subject->pid, &pauses);
}
