/* One round of the recorder: all waiting records are sorted by time, unwound and added. */
#include "base/clock.h"
#include "record/core/recorder_state.h"
#include "record/sources/jvm/collections.h"

/* After this long, the loader has mapped all segments of a library. */
#define LOADING_NS (50 * PI_MS)

static void take_fork(struct pi_recording *recording, const struct pi_perf_record *record)
{
	struct pi_target *parent = recording->plan.attached && record->parent.pid
					   ? pi_target_of(recording, (pid_t)record->parent.pid)
					   : pi_map_get(&recording->targets, record->parent.pid);
	struct pi_thread *creator =
		parent ? pi_target_thread(parent, record->parent.tid, NULL) : NULL;

	if (record->pid == record->parent.pid) {
		if (creator)
			pi_target_thread(parent, record->tid, creator->name);
		return;
	}

	struct pi_target *child = pi_target_of(recording, (pid_t)record->pid);
	if (!child)
		return;
	pi_target_restart(recording, child);
	pi_target_exec(recording, child, creator ? creator->name : "");
	child->parent = (pid_t)record->parent.pid;
	/* Side-band records will tell the thread table of each of the child's threads. */
	child->listed = recording->takes_sideband;
	if (parent)
		pi_process_inherit(child->process, pi_target_process(recording, parent));
}

/* A thread that began while we attached may have events of its own and its creator's too. */
static bool is_repeated(const struct pi_recording *recording, struct pi_target *target,
			const struct pi_perf_record *record)
{
	struct pi_thread *thread = recording->perf.roots > 1 && record->root
					   ? pi_target_thread(target, record->tid, NULL)
					   : NULL;

	if (!thread)
		return false;
	thread->root = PI_MAX(thread->root, record->root);
	return record->root < thread->root;
}

/* A file without a path is read from memory, once, so its other segments must be there too. */
static void take_mapping(struct pi_target *target, const struct pi_perf_record *record)
{
	uint64_t age_ns = pi_now() - record->time_ns;

	if (age_ns < LOADING_NS && pi_mapping_is_deleted(&record->mapping))
		usleep((useconds_t)((LOADING_NS - age_ns) / PI_US));
	pi_process_map(target->process, &record->mapping);
}

static void take_last_moments(struct pi_recorder *recorder, struct pi_perf_record sample)
{
	struct pi_recording *recording = &recorder->recording;
	struct pi_target *target = pi_map_get(&recording->targets, sample.pid);

	sample.tid = 0;
	if (target && sample.tag != PI_SWITCH_STACKS_TAG)
		pi_sampler_take_from_kernel(&recorder->sampler, target, &sample);
}

static void take_kernel_record(struct pi_recorder *recorder, const struct pi_perf_record *record)
{
	struct pi_recording *recording = &recorder->recording;

	if (record->type == PI_PERF_LOST) {
		pi_event_set_lose(recording, record->tag, record->lost);
		return;
	}
	if (record->type == PI_PERF_LOST_SWITCHES) {
		PI_EACH_SOURCE(recording, on_lost_switches, record->lost);
		return;
	}
	if (record->type == PI_PERF_LOST_SIDE_BAND) {
		recording->takes_sideband = false;
		recorder->missed_sideband_ns = recording->round_ns;
		return;
	}

	/* Events on a cgroup cannot wait for the exec, as inherited ones do. */
	if (recorder->before_exec && (pid_t)record->pid == recorder->before_exec) {
		if (record->type != PI_PERF_EXEC && !recorder->missed_sideband_ns)
			return;
		recorder->before_exec = 0;
	}

	/* A thread gives up its id before its last instructions. */
	if (record->type == PI_PERF_SAMPLE && (pid_t)record->tid < 0) {
		take_last_moments(recorder, *record);
		return;
	}

	/* The kernel has no id for the idle task, nor for one outside our PID namespace. */
	struct pi_target *target = (pid_t)record->pid > 0 && (pid_t)record->tid > 0
					   ? pi_target_of(recording, (pid_t)record->pid)
					   : NULL;
	if (!target || (record->type != PI_PERF_FORK && is_repeated(recording, target, record)))
		return;
	if (record->type == PI_PERF_EXIT || record->type == PI_PERF_EXEC)
		pi_tentative_settle(&recorder->sampler.live_stacks.tentative, record->tid);
	if (record->type == PI_PERF_FORK)
		take_fork(recording, record);
	else if (record->type == PI_PERF_SAMPLE && record->tag != PI_SWITCH_STACKS_TAG)
		pi_sampler_take_from_kernel(&recorder->sampler, target, record);
	else if (record->type == PI_PERF_MAPPING)
		take_mapping(target, record);
	else if (record->type == PI_PERF_EXEC)
		pi_target_exec(recording, target, record->name);
	else if (record->type == PI_PERF_NAME)
		pi_target_thread(target, record->tid, record->name);
	pi_unsampled_on_record(&recorder->unsampled, record);
	pi_thread_help_on_record(&recorder->sampler.thread_help, target, record);
	PI_EACH_SOURCE(recording, on_record, target, record);
	if (record->type == PI_PERF_EXIT)
		pi_target_forget_thread(recording, target, record->tid);
}

/* Returns room for one more record, which counts once queue() is called. */
static struct pi_pending *next_pending(struct pi_recorder *recorder)
{
	size_t count = recorder->pending.count;

	if (!pi_vector_reserve(&recorder->pending, count + 1) ||
	    !pi_vector_reserve(&recorder->sort_keys, count + 1) ||
	    !pi_vector_reserve(&recorder->merged_keys, count + 1))
		return NULL;
	return &recorder->pending.items[count];
}

static void queue(struct pi_recorder *recorder, struct pi_target *target, uint64_t time_ns)
{
	size_t index = recorder->pending.count++;

	recorder->pending.items[index].target = target;
	recorder->pending.items[index].walk = 0;
	recorder->pending_samples +=
		target || recorder->pending.items[index].kernel.type == PI_PERF_SAMPLE;
	recorder->sort_keys.items[index] = (struct pi_sort_key){ time_ns, index };
}

static void gather_traced(struct pi_recorder *recorder, const struct pi_traced_rings *trace)
{
	struct pi_recording *recording = &recorder->recording;

	for (struct pi_pending *next;
	     trace->rings && (next = next_pending(recorder)) &&
	     pi_perf_rings_next(trace->rings, recording->round_ns, &next->kernel);) {
		if (next->kernel.type == PI_PERF_LOST)
			pi_event_set_lose(recording, trace->event, next->kernel.lost);
		else
			queue(recorder, NULL, next->kernel.time_ns);
	}
}

static void gather(struct pi_recorder *recorder)
{
	struct pi_recording *recording = &recorder->recording;
	uint64_t start = pi_now();
	struct pi_pending *next;
	bool may_lag = true;

	recorder->pending.count = recorder->pending_samples = 0;
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&recording->targets, slot));) {
		struct pi_target *target = slot->pointer;
		if (!target->link)
			continue;
		pi_link_begin_round(target->link, start);
		may_lag &= !pi_link_awaits_drain(target->link);
		while ((next = next_pending(recorder)) && pi_link_next(target->link, &next->agent))
			queue(recorder, target, next->agent.time_ns);
	}
	/* The kernel's records come after the agents' samples, so that we have every earlier
	 * mapping. */
	struct pi_perf_pump *pump = recording->perf.pump;
	struct pi_perf_rings *switches = recording->perf.switch_rings;
	recording->round_ns = pump ? pi_perf_pump_begin_round(pump, may_lag) : pi_now();
	recorder->lags = recording->round_ns < start;
	while (pump && (next = next_pending(recorder)) && pi_perf_pump_next(pump, &next->kernel))
		queue(recorder, NULL, next->kernel.time_ns);
	while (switches && (next = next_pending(recorder)) &&
	       pi_perf_rings_next(switches, recording->round_ns, &next->kernel)) {
		if (next->kernel.type == PI_PERF_LOST)
			next->kernel.type = PI_PERF_LOST_SWITCHES;
		queue(recorder, NULL, next->kernel.time_ns);
	}
	for (size_t i = 0; i < PI_MAX_TRACES; i++)
		gather_traced(recorder, &recording->perf.traces[i]);
}

static const struct pi_sort_key *end_of_run(const struct pi_sort_key *at,
					    const struct pi_sort_key *end)
{
	while (at < end && ++at < end && at[-1].time_ns <= at->time_ns)
		continue;
	return at;
}

/* Each ring's records are in order already, so merging those runs is far faster than qsort(). */
static void sort_by_time(struct pi_recorder *recorder)
{
	size_t count = recorder->pending.count;

	for (;;) {
		const struct pi_sort_key *left = recorder->sort_keys.items, *end = left + count;
		struct pi_sort_key *to = recorder->merged_keys.items;

		if (end_of_run(left, end) == end)
			return;
		while (left < end) {
			const struct pi_sort_key *middle = end_of_run(left, end), *right = middle,
						 *stop = end_of_run(middle, end);

			while (left < middle || right < stop)
				*to++ = right == stop || (left < middle &&
							  left->time_ns <= right->time_ns)
						? *left++
						: *right++;
			left = stop;
		}
		PI_SWAP(recorder->sort_keys, recorder->merged_keys);
	}
}

static void do_round(struct pi_recorder *recorder, enum pi_round_kind kind)
{
	struct pi_recording *recording = &recorder->recording;

	PI_EACH_SOURCE(recording, begin_round, kind == PI_ROUND_FLUSH);
	gather(recorder);
	PI_EACH_SOURCE(recording, drain);
	if (recorder->pending.count > 1)
		sort_by_time(recorder);
	for (size_t i = 0, unwound = 0; i < recorder->pending.count; i++) {
		const struct pi_pending *pending = pi_pending_at(recorder, i);

		if (i == unwound)
			unwound = pi_round_unwind(recorder, i);
		recording->unwound =
			pending->walk ? &recorder->walks.walks.items[pending->walk - 1] : NULL;
		PI_EACH_SOURCE(recording, advance, recorder->sort_keys.items[i].time_ns);
		if (pending->target)
			pi_sampler_take_from_agent(&recorder->sampler, pending->target,
						   &pending->agent);
		else
			take_kernel_record(recorder, &pending->kernel);
	}
	recording->unwound = NULL;
	PI_EACH_SOURCE(recording, end_round);
	pi_event_set_release(&recording->perf);
	pi_sampler_end_round(&recorder->sampler);
	pi_unsampled_end_round(&recorder->unsampled);
	recorder->polls_fast = false;

	/* A JVM whose threads have neither switched nor been sampled has not collected. */
	bool has_news = recorder->pending.count > 0 || kind != PI_ROUND_USUAL ||
			!recording->perf.switch_rings;
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&recording->targets, slot));) {
		struct pi_target *target = slot->pointer;
		recorder->polls_fast |=
			target->process->fast_polling_until_ns > recording->round_ns;
		if (has_news)
			pi_collections_add(recording, target);
		if (target->link)
			pi_link_end_round(target->link);
	}
}

void pi_recorder_do_round(struct pi_recorder *recorder, enum pi_round_kind kind)
{
	uint64_t now = pi_now();

	/* A backlog is taken in steps, as each shows where stacks end and so shortens the next. */
	do
		do_round(recorder, kind);
	while (kind != PI_ROUND_USUAL && recorder->recording.round_ns < now);
}

void pi_recorder_drain(struct pi_recorder *recorder)
{
	pi_recorder_do_round(recorder, PI_ROUND_DRAIN);
}

void pi_recorder_visit_round(const struct pi_recorder *recorder,
			     void (*visit)(void *context, const struct pi_perf_record *record),
			     void *context)
{
	for (size_t i = 0; i < recorder->pending.count; i++)
		if (!recorder->pending.items[i].target)
			visit(context, &recorder->pending.items[i].kernel);
}
