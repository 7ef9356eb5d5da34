#include <stdio.h>

#include "base/clock.h"
#include "unwind/hotspot/freshness.h"

enum {
	COUNT,
	TOTAL,
	ENTRY,
	EXIT,
	COUNTERS
};

static void find_collector(struct pi_hotspot *jvm, unsigned index, struct pi_collector *collector)
{
	static const char *const names[] = { "invocations", "time", "lastEntryTime",
					     "lastExitTime" };
	char name[64];

	snprintf(name, sizeof(name), "sun.gc.collector.%u.name", index);

	uint64_t text = pi_hotspot_perf_counter(jvm, name);
	if (!text)
		return;
	pi_memory_string(jvm->memory, text, collector->name, sizeof(collector->name));
	if (strncmp(collector->name, PI_SHENANDOAH, strlen(PI_SHENANDOAH)) == 0) {
		jvm->collectors.is_shenandoah = true;
		return;
	}
	for (int i = 0; i < COUNTERS; i++) {
		snprintf(name, sizeof(name), "sun.gc.collector.%u.%s", index, names[i]);
		collector->counters[i] = pi_hotspot_perf_counter(jvm, name);
	}
}

/* The JVM's clock starts just before it notes the date, which it publishes when it is ready. */
static bool find_all(struct pi_hotspot *jvm, struct pi_collectors *collectors)
{
	if (!collectors->birth_counter)
		collectors->birth_counter =
			pi_hotspot_perf_counter(jvm, "sun.rt.createVmBeginTime");

	uint64_t born_ms = collectors->birth_counter
				   ? pi_memory_word(jvm->memory, collectors->birth_counter)
				   : 0;
	if (!born_ms)
		return false;
	collectors->epoch_ns = born_ms * PI_MS + PI_MS / 2 - pi_clock_ns(CLOCK_REALTIME) + pi_now();
	collectors->cause_counters[0] = pi_hotspot_perf_counter(jvm, "sun.gc.lastCause");
	collectors->cause_counters[1] = pi_hotspot_perf_counter(jvm, "sun.gc.cause");
	for (unsigned i = 0; i < PI_MAX_COLLECTORS; i++)
		find_collector(jvm, i, &collectors->items[i]);
	return true;
}

static bool read_counters(struct pi_hotspot *jvm, const struct pi_collector *collector,
			  uint64_t values[COUNTERS])
{
	struct iovec ranges[2 * COUNTERS];
	uint64_t twice[2 * COUNTERS];

	for (size_t i = 0; i < PI_COUNT(ranges); i++)
		ranges[i] = (struct iovec){ (void *)collector->counters[i % COUNTERS],
					    sizeof(uint64_t) };
	if (pi_memory_gather(jvm->memory, ranges, PI_COUNT(ranges), twice, sizeof(twice)) !=
	    sizeof(twice))
		return false;
	memcpy(values, twice, COUNTERS * sizeof(uint64_t));
	return memcmp(twice, twice + COUNTERS, COUNTERS * sizeof(uint64_t)) == 0;
}

/* The first has it once the collection is over, and the second until then. The pauses of G1's and
 * CMS's concurrent cycles set none. */
static void read_cause(struct pi_hotspot *jvm, struct pi_pauses *pauses)
{
	if (strstr(pauses->collector, "G1 concurrent") || strstr(pauses->collector, "world phases"))
		return;
	for (size_t i = 0; i < 2 && !pauses->last_cause[0]; i++) {
		pi_memory_string(jvm->memory, jvm->collectors.cause_counters[i], pauses->last_cause,
				 sizeof(pauses->last_cause));
		if (strcmp(pauses->last_cause, "No GC") == 0)
			pauses->last_cause[0] = '\0';
	}
}

bool pi_hotspot_pauses(struct pi_hotspot *jvm, unsigned index, bool skips_past,
		       struct pi_pauses *pauses)
{
	struct pi_collectors *collectors = &jvm->collectors;
	struct pi_collector *collector = &collectors->items[index];
	uint64_t values[COUNTERS];

	if (!collectors->found && index == 0 && jvm->heap_count > 0)
		collectors->found = find_all(jvm, collectors);
	if (!collector->counters[COUNT] || !read_counters(jvm, collector, values) ||
	    values[EXIT] < values[ENTRY])
		return false;
	if (skips_past && !collector->was_read) {
		collector->count = values[COUNT];
		collector->pause_ns = values[TOTAL];
	}
	collector->was_read = true;
	if (values[COUNT] <= collector->count || values[TOTAL] <= collector->pause_ns)
		return false;
	/* A JVM that was held up before it noted the date makes its pauses seem later. */
	collectors->epoch_ns =
		PI_MIN(collectors->epoch_ns, pi_now() - PI_MIN(values[EXIT], pi_now()));
	*pauses = (struct pi_pauses){ collector->name,
				      values[COUNT] - collector->count,
				      values[TOTAL] - collector->pause_ns,
				      collectors->epoch_ns + values[ENTRY],
				      collectors->epoch_ns + values[EXIT],
				      "" };
	read_cause(jvm, pauses);
	collector->count = values[COUNT];
	collector->pause_ns = values[TOTAL];
	return true;
}
