/* The event `jvm`: what a JVM counts for jstat, with its process's memory and its cgroup's limits.
 */
#include "format/vitals.h"

#include <math.h>

#include "record/core/targets.h"
#include "record/sources/jvm/jvm_activity.h"
#include "sys/own_cgroup.h"
#include "sys/procfs.h"
#include "unwind/hotspot/freshness.h"

#define SHARES_EVERY_NS (90 * PI_MS)
#define LEVELS_EVERY_NS (400 * PI_MS)
#define MB 1e6

#define GENERATIONS 2
#define SPACES 3

/* A JVM that is starting has not made its counters yet. */
#define MOST_SEARCHES 20

/* Another process is watched once it has used this much CPU time. */
#define BUSY_NS (200 * PI_MS)

struct watched {
	const struct pi_hotspot *jvm;				    /* that the addresses are of */
	uint64_t counters[PI_VITALS], spaces[GENERATIONS * SPACES]; /* addresses, or 0 */
	uint64_t shared_classes; /* the address of the count of those from an archive, or 0 */
	unsigned searches;
	char *quota, *memory_limit; /* the folders of cgroups, or NULL */
	struct pi_jvm_activity activity;
	uint64_t read_ns, levels_ns, periods_ns;
	uint64_t totals[PI_VITAL_THROTTLED + 1], periods; /* as last read */
	double written[PI_VITALS];
	uint64_t written_ns[PI_VITALS];
};

struct vitals {
	struct pi_recording *recording;
	struct pi_map by_pid;
	uint64_t next_ns; /* when a round is wanted */
};

static void search(struct pi_recording *recording, struct pi_target *target,
		   struct watched *watched, struct pi_hotspot *jvm)
{
	static const char *const names[PI_VITALS] = {
		[PI_VITAL_AT_SAFEPOINTS] = "sun.rt.safepointTime",
		[PI_VITAL_TO_SAFEPOINTS] = "sun.rt.safepointSyncTime",
		[PI_VITAL_COMPILATIONS] = "sun.ci.totalCompiles",
		[PI_VITAL_CLASSES] = "java.cls.loadedClasses",
	};
	char name[64];

	if (watched->jvm != jvm) {
		memset(watched->counters, 0, sizeof(watched->counters));
		memset(watched->spaces, 0, sizeof(watched->spaces));
		pi_compilations_clear(&watched->activity.compilations);
		watched->searches = watched->shared_classes = 0;
		watched->jvm = jvm;
	}
	if (!jvm || watched->counters[PI_VITAL_COMPILATIONS] || watched->searches == MOST_SEARCHES)
		return;
	for (size_t i = 0; i < PI_VITALS; i++)
		watched->counters[i] = names[i] ? pi_hotspot_perf_counter(jvm, names[i]) : 0;
	for (size_t i = 0; i < PI_COUNT(watched->spaces); i++) {
		snprintf(name, sizeof(name), "sun.gc.generation.%zu.space.%zu.used", i / SPACES,
			 i % SPACES);
		watched->spaces[i] = pi_hotspot_perf_counter(jvm, name);
	}
	watched->shared_classes = pi_hotspot_perf_counter(jvm, "java.cls.sharedLoadedClasses");
	/* The past is not the recording's. */
	if (watched->searches == 0)
		watched->read_ns = 0;
	/* A JVM that touches a large heap first may take minutes until it is ready. */
	if (watched->counters[PI_VITAL_CLASSES] && !jvm->collectors.found)
		watched->searches = 0;
	if (++watched->searches == MOST_SEARCHES && !watched->counters[PI_VITAL_CLASSES])
		pi_recording_note(
			recording, (uint32_t)target->pid,
			"Process %d: its JVM keeps no counters, as with -XX:-UsePerfData, so its "
			"pauses, safepoints, compilations and heap are unknown.",
			target->pid);
}

static void put(struct pi_recording *recording, pid_t pid, struct watched *watched,
		enum pi_vital vital, double value, uint64_t time_ns)
{
	struct pi_record record = { .type = PI_RECORD_COUNTER,
				    .time_ns = PI_MAX(time_ns, recording->file_began_ns),
				    .pid = (uint32_t)pid };

	value = (double)(uint64_t)(value * 10 + 0.5) / 10;
	if (value == watched->written[vital])
		return;
	watched->written[vital] = value;
	watched->written_ns[vital] = record.time_ns;
	record.counter =
		(struct pi_counter_record){ pi_recording_string(recording, pi_vital_names[vital]),
					    pi_recording_string(recording, PI_VITALS_DOMAIN),
					    PI_NUMBER_REAL, 0 };
	memcpy(&record.counter.value, &value, sizeof(value));
	pi_writer_add(recording->writer, &record);
}

static uint64_t read_counter(struct pi_target *target, uint64_t address)
{
	return address ? pi_memory_word(&target->process->memory, address) : 0;
}

/* The JVM counts a safepoint at its end, so a long one reaches back over readings that found none.
 * What does not fit there is left for the next reading. */
static void put_stopped(struct pi_recording *recording, pid_t pid, struct watched *watched,
			enum pi_vital vital, uint64_t ns, uint64_t now)
{
	uint64_t earliest_ns = watched->written[vital] > 0 ? watched->read_ns
							   : PI_MAX(watched->written_ns[vital],
								    recording->file_began_ns);
	uint64_t from_ns = PI_MIN(PI_MAX(now - PI_MIN(ns, now), earliest_ns), watched->read_ns);

	ns = PI_MIN(ns, now - from_ns);
	put(recording, pid, watched, vital, 100 * (double)ns / (double)(now - from_ns), from_ns);
	watched->totals[vital] += ns;
}

static void put_safepoints(struct pi_recording *recording, struct pi_target *target,
			   struct watched *watched, uint64_t now)
{
	uint64_t totals[] = { read_counter(target, watched->counters[PI_VITAL_AT_SAFEPOINTS]),
			      read_counter(target, watched->counters[PI_VITAL_TO_SAFEPOINTS]) };

	/* From JDK 13 on, the first counter leaves out the second. */
	if (watched->jvm && watched->jvm->version > 12)
		totals[PI_VITAL_AT_SAFEPOINTS] += totals[PI_VITAL_TO_SAFEPOINTS];
	for (enum pi_vital vital = 0; vital < PI_COUNT(totals); vital++) {
		uint64_t grown = totals[vital] - PI_MIN(watched->totals[vital], totals[vital]);

		if (watched->read_ns)
			put_stopped(recording, target->pid, watched, vital, grown, now);
		else
			watched->totals[vital] = totals[vital];
	}
}

static void put_throttling(struct pi_recording *recording, pid_t pid, struct watched *watched,
			   uint64_t now)
{
	uint64_t periods = 0, throttled = 0, before = watched->totals[PI_VITAL_THROTTLED];

	if (watched->quota)
		pi_cgroup_periods(watched->quota, &periods, &throttled);
	if (watched->read_ns && periods != watched->periods)
		put(recording, pid, watched, PI_VITAL_THROTTLED,
		    100 * (double)(throttled - PI_MIN(before, throttled)) /
			    (double)(periods - watched->periods),
		    watched->read_ns);
	/* The periods stand still while the cgroup is idle. */
	else if (watched->read_ns && now - watched->periods_ns > LEVELS_EVERY_NS)
		put(recording, pid, watched, PI_VITAL_THROTTLED, 0, watched->read_ns);
	watched->totals[PI_VITAL_THROTTLED] = throttled;
	if (periods != watched->periods)
		watched->periods_ns = now;
	watched->periods = periods;
}

static void put_levels(struct pi_recording *recording, struct pi_target *target,
		       struct watched *watched, uint64_t now, bool is_last)
{
	struct pi_hotspot *jvm = pi_hotspot_of(target->process);
	uint64_t heap = 0,
		 compilations = read_counter(target, watched->counters[PI_VITAL_COMPILATIONS]);
	char text[128];

	for (size_t i = 0; i < PI_COUNT(watched->spaces); i++)
		heap += read_counter(target, watched->spaces[i]);
	pi_procfs_read(text, sizeof(text), "/proc/%d/statm", target->pid);

	const double levels[PI_VITALS] = {
		[PI_VITAL_HEAP] = (double)heap / MB,
		[PI_VITAL_RSS] = strtod(strchrnul(text, ' '), NULL) * getpagesize() / MB,
		[PI_VITAL_COMPILATIONS] = (double)compilations,
		[PI_VITAL_CLASSES] =
			(double)(read_counter(target, watched->counters[PI_VITAL_CLASSES]) +
				 read_counter(target, watched->shared_classes)),
		[PI_VITAL_CODE_CACHE] = jvm ? 100 * pi_code_cache_use(jvm) : 0,
		[PI_VITAL_MEMORY_LIMIT] =
			watched->memory_limit ? 100 * pi_cgroup_memory_use(watched->memory_limit)
					      : 0,
	};
	/* A process that has ended reads as 0. */
	for (enum pi_vital vital = PI_VITAL_HEAP; vital < PI_VITALS; vital++)
		if (levels[vital] > 0)
			put(recording, target->pid, watched, vital, levels[vital], now);
	if (compilations > 0)
		pi_jvm_add_compilations(recording, target, &watched->activity, compilations,
					is_last);
	watched->levels_ns = now;
}

static struct watched *watch(struct vitals *vitals, struct pi_target *target)
{
	struct watched *watched = pi_map_get(&vitals->by_pid, (uint64_t)target->pid);
	struct pi_map_slot *slot;

	if (watched || !target->announced || target->ended ||
	    (!pi_hotspot_of(target->process) && target->cpu_ns - target->first_cpu_ns < BUSY_NS) ||
	    !(slot = pi_map_put(&vitals->by_pid, (uint64_t)target->pid)))
		return watched;
	if ((watched = slot->pointer = calloc(1, sizeof(*watched)))) {
		watched->quota = pi_cgroup_with_quota(target->pid);
		watched->memory_limit = pi_cgroup_with_memory_limit(target->pid);
	}
	return watched;
}

static void read_process(struct pi_recording *recording, struct pi_target *target,
			 struct watched *watched, bool is_last)
{
	uint64_t now = pi_now();
	bool is_due = is_last || now - watched->read_ns >= SHARES_EVERY_NS;

	pi_memory_forget(&target->process->memory);
	if (pi_hotspot_of(target->process))
		pi_jvm_add_safepoints(recording, target, &watched->activity);
	if (!is_due)
		return;
	search(recording, target, watched, pi_hotspot_of(target->process));
	put_safepoints(recording, target, watched, now);
	put_throttling(recording, target->pid, watched, now);
	watched->read_ns = now;
	if (is_last || now - watched->levels_ns >= LEVELS_EVERY_NS)
		put_levels(recording, target, watched, now, is_last);
}

static void read_all(struct vitals *vitals, bool is_last)
{
	struct pi_recording *recording = vitals->recording;

	vitals->next_ns = UINT64_MAX;
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&recording->targets, slot));) {
		struct pi_target *target = slot->pointer;
		struct watched *watched = watch(vitals, target);

		/* A process that waits for this round may be about to end. */
		if (watched)
			read_process(recording, target, watched,
				     is_last ||
					     (target->link && pi_link_awaits_drain(target->link)));
		if (watched && watched->activity.wait_ns)
			vitals->next_ns =
				PI_MIN(vitals->next_ns, pi_now() + watched->activity.wait_ns);
	}
}

static void end_round(void *state)
{
	read_all(state, false);
}

static void flush(void *state, enum pi_flush_reason reason)
{
	if (reason == PI_LAST_TIME)
		read_all(state, true);
}

static struct pi_wakeup wakeup(void *state)
{
	return (struct pi_wakeup){ -1, ((const struct vitals *)state)->next_ns };
}

static void free_watched(struct watched *watched)
{
	if (!watched)
		return;
	pi_compilations_clear(&watched->activity.compilations);
	free(watched->quota);
	free(watched->memory_limit);
	free(watched);
}

static void end_process(void *state, struct pi_target *target)
{
	struct vitals *vitals = state;
	struct watched *watched = pi_map_get(&vitals->by_pid, (uint64_t)target->pid);

	for (enum pi_vital vital = 0; watched && vital <= PI_VITAL_THROTTLED; vital++)
		put(vitals->recording, target->pid, watched, vital, 0, watched->read_ns);
	free_watched(watched);
	pi_map_remove(&vitals->by_pid, (uint64_t)target->pid);
}

/* Each file has the values that hold in it. */
static void begin_file(void *state, bool is_first PI_UNUSED)
{
	struct vitals *vitals = state;

	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&vitals->by_pid, slot));) {
		struct watched *watched = slot->pointer;

		for (size_t i = 0; watched && i < PI_VITALS; i++)
			watched->written[i] = watched->written[i] > 0 ? INFINITY : 0;
	}
}

static int open_vitals(struct pi_recording *recording, void **state, struct pi_err *err)
{
	struct vitals *vitals = *state = calloc(1, sizeof(*vitals));

	if (!vitals)
		return pi_fail(err, ENOMEM, "out of memory");
	*vitals = (struct vitals){ .recording = recording, .next_ns = UINT64_MAX };
	return 0;
}

static void close_vitals(void *state)
{
	struct vitals *vitals = state;

	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&vitals->by_pid, slot));)
		free_watched(slot->pointer);
	pi_map_clear(&vitals->by_pid);
	free(vitals);
}

static const struct pi_source_ops ops = {
	.open = open_vitals,
	.close = close_vitals,
	.wakeup = wakeup,
	.end_round = end_round,
	.flush = flush,
	.on_exit = end_process,
	.begin_file = begin_file,
};

const struct pi_event_source pi_vitals_source = {
	.name = "jvm",
	.summary = "safepoints, compilations, heap, RSS and cgroup limits",
	.unit = PI_UNIT_NONE,
	.traits = PI_TRAIT_VITALS | PI_TRAIT_TASKS,
	.engine = "outside",
	.companion = &pi_compilations_source,
	.ops = &ops,
};
