/* The event `rss`: where a process's resident memory is, read from outside now and then. */
#include "format/vitals.h"
#include "record/sources/heap/rss_parts.h"
#include "sys/procfs.h"

#define FIRST_READING_NS (200 * PI_MS)
#define EVERY_NS PI_SECOND

/* Readings take at most this part of our time; at the ends of processes, the second. */
#define REST_FOR_EACH_NS 1000
#define LAST_REST_FOR_EACH_NS 10

/* A smaller process is read only if few are recorded. */
#define LEAST_BYTES (16 << 20)
#define FEW_PROCESSES 4

struct readings {
	struct pi_recording *recording;
	struct pi_map used_parts; /* by pid, a bit for each */
	uint64_t next_ns, next_last_ns;
};

static bool is_worth_reading(const struct pi_recording *recording, const struct pi_target *target)
{
	char text[128];

	return !target->ended && target->pid != recording->own_pid &&
	       pi_procfs_read(text, sizeof(text), "/proc/%d/statm", target->pid) > 0 &&
	       (recording->targets.count <= FEW_PROCESSES ||
		strtod(strchrnul(text, ' '), NULL) * getpagesize() >= LEAST_BYTES);
}

static void read_process(struct readings *readings, struct pi_target *target)
{
	struct pi_recording *recording = readings->recording;
	struct pi_record record = { .type = PI_RECORD_COUNTER,
				    .time_ns = recording->round_ns,
				    .pid = (uint32_t)target->pid };
	uint64_t parts[PI_RSS_PARTS];

	if (!is_worth_reading(recording, target))
		return;
	pi_process_find_runtime(pi_target_process(recording, target));

	struct pi_map_slot *used = pi_rss_divide(recording, target, parts)
					   ? pi_map_put(&readings->used_parts, record.pid)
					   : NULL;
	recording->totals.traced += used != NULL;
	if (used)
		pi_target_announce(recording, target, record.pid, NULL, record.time_ns);
	for (enum pi_rss_part part = 0; used && part < PI_RSS_PARTS; part++) {
		double megabytes = pi_vital_megabytes(parts[part]);

		used->number |= (unsigned)(megabytes > 0 || part == PI_RSS_UNEXPLAINED) << part;
		record.counter = (struct pi_counter_record){
			pi_recording_string(recording, pi_rss_names[part]),
			pi_recording_string(recording, PI_RSS_DOMAIN), PI_NUMBER_REAL, 0
		};
		memcpy(&record.counter.value, &megabytes, sizeof(megabytes));
		if (used->number >> part & 1)
			pi_writer_add(recording->writer, &record);
	}
}

/* Returns the time that it took. */
static uint64_t read_all(struct readings *readings, bool only_ending)
{
	uint64_t cpu_ns = 0;

	for (struct pi_map_slot *slot = NULL;
	     (slot = pi_map_next(&readings->recording->targets, slot));) {
		struct pi_target *target = slot->pointer;

		if (only_ending && !(target->link && pi_link_awaits_drain(target->link)))
			continue;
		cpu_ns -= pi_clock_ns(CLOCK_THREAD_CPUTIME_ID);
		read_process(readings, target);
		cpu_ns += pi_clock_ns(CLOCK_THREAD_CPUTIME_ID);
	}
	return cpu_ns;
}

static void end_round(void *state)
{
	struct readings *readings = state;
	uint64_t now = readings->recording->round_ns;

	if (now >= readings->next_ns)
		readings->next_ns =
			now + PI_MAX(read_all(readings, false) * REST_FOR_EACH_NS, EVERY_NS);
	else if (now >= readings->next_last_ns)
		readings->next_last_ns = now + read_all(readings, true) * LAST_REST_FOR_EACH_NS;
}

static void flush(void *state, enum pi_flush_reason reason)
{
	if (reason != PI_FLUSH)
		read_all(state, false);
}

static void end_process(void *state, struct pi_target *target)
{
	pi_map_remove(&((struct readings *)state)->used_parts, (uint64_t)target->pid);
}

static int open_readings(struct pi_recording *recording, void **state, struct pi_err *err)
{
	struct readings *readings = *state = malloc(sizeof(*readings));

	if (!readings)
		return pi_fail(err, ENOMEM, "out of memory");
	*readings = (struct readings){ recording, .next_ns = pi_now() + FIRST_READING_NS };
	return 0;
}

static void close_readings(void *state)
{
	pi_map_clear(&((struct readings *)state)->used_parts);
	free(state);
}

static const struct pi_source_ops ops = {
	.open = open_readings,
	.close = close_readings,
	.end_round = end_round,
	.flush = flush,
	.on_exit = end_process,
};

const struct pi_event_source pi_rss_source = {
	.name = "rss",
	.summary = "where the resident memory is: heaps, stacks, malloc, files",
	.unit = PI_UNIT_NONE,
	.traits = PI_TRAIT_RSS,
	.engine = "outside",
	.ops = &ops,
};
