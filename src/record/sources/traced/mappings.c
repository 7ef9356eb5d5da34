/* The event `mappings`: a record for each mapping of code. */
#include "record/core/targets.h"
#include "sys/maps.h"

static void add(struct pi_recording *recording, struct pi_target *target, uint32_t tid,
		uint64_t time_ns, const struct pi_mapping_info *info)
{
	/* Memory without a file has the name that perf_event gives it. */
	pi_target_add_traced(
		recording, target,
		&(struct pi_record){
			.type = PI_RECORD_MAPPING,
			.time_ns = time_ns,
			.pid = (uint32_t)target->pid,
			.tid = tid,
			.mapping = { info->start, info->end - info->start, info->offset,
				     info->path[0] ? info->path : "//anon" },
		});
}

static void on_record(void *recording, struct pi_target *target,
		      const struct pi_perf_record *record)
{
	if (record->type == PI_PERF_MAPPING)
		add(recording, target, record->tid, record->time_ns, &record->mapping);
}

static void on_found(void *state, struct pi_target *target)
{
	struct pi_recording *recording = state;
	PI_CLEANUP(pi_maps) struct pi_maps maps = pi_maps_of(target->pid);

	for (struct pi_mapping_info info; pi_maps_next(&maps, &info);)
		if (info.executable)
			add(recording, target, (uint32_t)target->pid, recording->round_ns, &info);
}

/* An idle process has no sample that would have its mappings read. */
static void end_round(void *state)
{
	struct pi_recording *recording = state;

	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&recording->targets, slot));)
		if (((struct pi_target *)slot->pointer)->found_running)
			pi_target_process(recording, slot->pointer);
}

static const struct pi_source_ops ops = { .on_record = on_record,
					  .on_found = on_found,
					  .end_round = end_round };

const struct pi_event_source pi_mappings_source = {
	.name = "mappings",
	.summary = "every executable mapping",
	.unit = PI_UNIT_NONE,
	.traits = PI_TRAIT_MAPPINGS,
	.needs = PI_NEEDS_PERF_EVENT | PI_NEEDS_SIDE_BAND,
	.ops = &ops,
};
