#include "record/sources/jvm/collections.h"

#include <stdio.h>

#include "record/sources/itt/journals.h"
#include "record/sources/jvm/continuations.h"
#include "sys/maps.h"
#include "unwind/hotspot/activity/collectors.h"
#include "unwind/hotspot/vm.h"

#define SEARCH_EVERY_NS (50 * PI_MS)

static void place_last(struct pi_recording *recording, uint32_t pid, const struct pi_pauses *pauses)
{
	struct pi_record task = {
		.time_ns = pauses->last_start_ns,
		.pid = pid,
		.task_begin = { .name = pi_recording_string(recording, pauses->collector),
				.domain = pi_recording_string(recording, pauses->last_cause),
				.kind = PI_TASK_GC },
	};

	pi_recording_add_span(recording, task, pauses->last_end_ns);
}

static void add_pauses(struct pi_recording *recording, struct pi_target *target,
		       const struct pi_pauses *pauses)
{
	uint32_t pid = (uint32_t)target->pid;

	/* A journal has every pause, and none may be added twice. This pause may be the journal's
	 * first. */
	if (target->journals && !target->tells_pauses)
		pi_journals_drain(recording);
	if (!target->tells_pauses)
		place_last(recording, pid, pauses);
	pi_writer_add(recording->writer,
		      &(struct pi_record){ .type = PI_RECORD_COLLECTIONS,
					   .time_ns = pauses->last_end_ns,
					   .pid = pid,
					   .collections = { pauses->count, pauses->total_ns,
							    pauses->collector } });
}

/* Samples of CPU time lead us to a JVM. Other events may have no stack, or hardly any. */
static bool is_time_to_search(const struct pi_recording *recording, const struct pi_target *target)
{
	const struct pi_link *link = target->link;

	if (pi_plan_users_of(&recording->plan, PI_CPU_TIME) > 0 || recording->plan.inside ||
	    target->ended)
		return false;
	/* A process that waits for this round may be about to end. */
	return recording->round_ns - target->searched_for_jvm_ns >= SEARCH_EVERY_NS ||
	       (link && link->drains_wanted != link->pool->drains.done);
}

/* A JVM's tables are filled as libjvm is loaded, and are complete by the time it has a code
 * cache. */
static bool has_jvm(pid_t pid)
{
	PI_CLEANUP(pi_maps) struct pi_maps maps = pi_maps_of(pid);
	bool has_library = false, has_code = false;

	for (struct pi_mapping_info mapping;
	     !(has_library && has_code) && pi_maps_next(&maps, &mapping);) {
		has_library |= strstr(mapping.path, "/libjvm.so") != NULL;
		has_code |= mapping.writable && mapping.executable && !mapping.shared;
	}
	return has_library && has_code;
}

/* Only a JVM's files are opened. */
static void find_jvm(struct pi_recording *recording, struct pi_target *target)
{
	target->searched_for_jvm_ns = recording->round_ns;
	if (!has_jvm(target->pid))
		return;

	struct pi_process *process = pi_target_process(recording, target);
	pi_process_read_maps(process, false);
	pi_process_find_runtime(process);
	/* The process's note is about sampled stacks, and there are none. */
	if (process->is_seen_at_calls && !pi_plan_has_jvm_events(&recording->plan))
		process->note[0] = '\0';
}

void pi_collections_take_safepoints(struct pi_recording *recording, struct pi_target *target,
				    const struct pi_safepoint *found, size_t count)
{
	for (const struct pi_safepoint *each = found; each < found + count; each++) {
		uint64_t start_ns = each->start_ns + each->reaching_ns;

		if (strncmp(each->operation, PI_SHENANDOAH, strlen(PI_SHENANDOAH)) == 0 &&
		    each->end_ns > start_ns)
			add_pauses(recording, target,
				   &(struct pi_pauses){ PI_SHENANDOAH " pauses", 1,
							each->end_ns - start_ns, start_ns,
							each->end_ns, "" });
	}
}

void pi_collections_add(struct pi_recording *recording, struct pi_target *target)
{
	struct pi_pauses pauses;

	if (!pi_hotspot_of(target->process) && is_time_to_search(recording, target))
		find_jvm(recording, target);
	if (!pi_hotspot_of(target->process))
		return;
	pi_memory_forget(&target->process->memory);
	/* The first sample may be of a virtual thread. */
	pi_link_offer_offsets(target->link, target->process);
	for (unsigned i = 0; i < PI_MAX_COLLECTORS; i++)
		if (pi_hotspot_pauses(pi_hotspot_of(target->process), i, recording->plan.attached,
				      &pauses))
			add_pauses(recording, target, &pauses);

	struct pi_hotspot *jvm = pi_hotspot_of(target->process);
	struct pi_safepoint found[PI_MOST_SAFEPOINTS];
	if (jvm->collectors.is_shenandoah && pi_plan_find(&recording->plan, &pi_vitals_source) < 0)
		pi_collections_take_safepoints(
			recording, target, found,
			pi_hotspot_safepoints(jvm, recording->plan.attached, found));
}
