#include "record/sources/jvm/jvm_activity.h"

#include <stdio.h>

#include "format/vitals.h"
#include "record/sources/jvm/collections.h"

/* The JVM remembers few safepoints, so they are read about as often as they come. */
#define SHORTEST_WAIT_NS (5 * PI_MS)
#define LONGEST_WAIT_NS (100 * PI_MS)

static void add_region(struct pi_recording *recording, pid_t pid, const char *name,
		       uint64_t start_ns, uint64_t end_ns)
{
	struct pi_record task = {
		.time_ns = start_ns,
		.pid = (uint32_t)pid,
		.task_begin = { .name = pi_recording_string(recording, name),
				.domain = pi_recording_string(recording, PI_VITALS_DOMAIN),
				.kind = PI_TASK_REGION },
	};

	pi_recording_add_span(recording, task, end_ns);
}

void pi_jvm_add_safepoints(struct pi_recording *recording, struct pi_target *target,
			   struct pi_jvm_activity *activity)
{
	struct pi_safepoint found[PI_MOST_SAFEPOINTS];
	size_t count = pi_hotspot_safepoints(pi_hotspot_of(target->process),
					     recording->plan.attached, found);
	uint64_t now = pi_now();
	char name[sizeof(PI_SAFEPOINT ": ") + PI_OPERATION_SIZE];

	for (const struct pi_safepoint *each = found; each < found + count; each++) {
		snprintf(name, sizeof(name), PI_SAFEPOINT "%s%.63s", *each->operation ? ": " : "",
			 each->operation);
		add_region(recording, target->pid, name, each->start_ns, each->end_ns);
		add_region(recording, target->pid, PI_REACHING, each->start_ns,
			   each->start_ns + each->reaching_ns);
	}
	pi_collections_take_safepoints(recording, target, found, count);
	if (count > 0) {
		activity->wait_ns = PI_MAX((now - activity->read_ns) / count, SHORTEST_WAIT_NS);
		activity->read_ns = now;
	} else if (activity->wait_ns) {
		activity->wait_ns = PI_MAX(activity->wait_ns, (now - activity->read_ns) / 2);
	}
	if (activity->wait_ns >= LONGEST_WAIT_NS)
		activity->wait_ns = 0;
}

static const struct pi_event_source deoptimizations = {
	.name = "deoptimizations",
	.unit = PI_UNIT_COUNT,
	.traits = PI_TRAIT_STACKS | PI_TRAIT_DEOPTIMIZATIONS,
	.interval = 1,
	.engine = "outside",
};

const struct pi_event_source pi_compilations_source = {
	.name = "compilations",
	.unit = PI_UNIT_COUNT,
	.traits = PI_TRAIT_STACKS | PI_TRAIT_COMPILATIONS,
	.interval = 1,
	.engine = "outside",
	.companion = &deoptimizations,
};

struct destination {
	struct pi_recording *recording;
	struct pi_target *target;
};

static void add_sample(const struct destination *to, const struct pi_event_source *source,
		       struct pi_frame frame)
{
	struct pi_recording *recording = to->recording;
	uint32_t id = pi_names_add_frame(recording->modules.names, frame);
	struct pi_record record = {
		.type = PI_RECORD_SAMPLE,
		.time_ns = recording->round_ns,
		.pid = (uint32_t)to->target->pid,
		.tid = (uint32_t)to->target->pid,
		.sample = { .event = (uint32_t)pi_plan_find(&recording->plan, source),
			    .weight = 1,
			    .depth = id != 0,
			    .frames = &id },
	};

	pi_target_announce(recording, to->target, record.tid, NULL, record.time_ns);
	pi_writer_add(recording->writer, &record);
}

static void add_compilation(void *context, const struct pi_compilation *compilation)
{
	add_sample(context, &pi_compilations_source, compilation->frame);
	if (compilation->replaces_optimized)
		add_sample(context, &deoptimizations,
			   (struct pi_frame){ .function = compilation->frame.function,
					      .tier = PI_TIER_C2,
					      .osr = compilation->frame.osr });
}

void pi_jvm_add_compilations(struct pi_recording *recording, struct pi_target *target,
			     struct pi_jvm_activity *activity, uint64_t counted, bool is_last)
{
	bool is_past = recording->plan.attached && !activity->compilations.was_read;

	pi_compilations_scan(
		&activity->compilations, pi_hotspot_of(pi_target_process(recording, target)),
		counted, is_last,
		(struct pi_compilation_sink){ is_past ? NULL : add_compilation,
					      &(struct destination){ recording, target } });
}
