/* summary.h: the totals of a whole recording, and who is who in it. A zeroed summary is empty. */
#ifndef PI_READ_QUERY_SUMMARY_H
#define PI_READ_QUERY_SUMMARY_H

#include "base/error.h"
#include "base/map.h"
#include "base/util.h"
#include "format/names.h"
#include "format/record.h"
#include "read/query/activity.h"
#include "read/query/query.h"

#define PI_MAX_NOTES 64

/* All in intervals: a sample counts as its weight. */
struct pi_counts {
	uint64_t samples, lost, broken, truncated;
};

struct pi_event_summary {
	struct pi_event_record event; /* as last declared */
	struct pi_counts counts;
	struct pi_coverage coverage; /* the same samples */
	uint64_t amount;	     /* samples × interval, in the event's unit */
	uint64_t sampled;	     /* the same without those that were filled in */
	uint64_t states[PI_STATES];  /* samples */
};

struct pi_summary {
	bool has_time, has_session, has_usage, has_cost, has_end;
	struct pi_session_record session;
	uint64_t start_ns, last_ns;
	int32_t wait_status;

	/* In order of appearance, one for each name. */
	struct pi_event_summary events[PI_MAX_EVENTS];
	size_t event_count;
	struct pi_event_summary *event_by_id[PI_MAX_EVENTS];

	struct pi_counts counts;
	uint64_t stacks; /* sample records */
	uint64_t code_bytes;
	uint64_t kernel_cpu_ns;
	uint64_t pauses, pause_ns, placed_pauses; /* of garbage collectors */
	struct pi_activity activity;
	struct pi_cost_record cost;
	const char *notes[PI_MAX_NOTES]; /* without repeats */
	size_t note_count;
	uint64_t further_notes;

	struct pi_map processes, threads; /* their latest names */
	struct pi_names *strings;
};

/* Fails when memory is out, or a limit or the range of a total is exceeded. */
PI_MUST_CHECK int pi_summary_add(struct pi_summary *summary, const struct pi_record *record,
				 struct pi_err *err);

/* "" if unknown. The pointer changes only when the name does. */
const char *pi_process_name(const struct pi_summary *summary, uint32_t pid);
const char *pi_thread_name(const struct pi_summary *summary, uint32_t pid, uint32_t tid);

/* For a struct pi_map, which cannot hold 0. */
static inline uint64_t pi_thread_key(uint32_t pid, uint32_t tid)
{
	uint64_t both = (uint64_t)pid << 32 | tid;

	return both ? both : UINT64_MAX;
}

/* What came before the start counts as at it. */
static inline uint64_t pi_since_start(const struct pi_summary *summary, uint64_t time_ns)
{
	return time_ns - PI_MIN(time_ns, summary->start_ns);
}

static inline bool pi_has_stacks(const struct pi_event_summary *event)
{
	return event->event.unit != PI_UNIT_NONE;
}

static inline bool pi_is_timed(const struct pi_event_summary *event)
{
	return event &&
	       (event->event.unit == PI_UNIT_CPU_NS || event->event.unit == PI_UNIT_WALL_NS ||
		event->event.unit == PI_UNIT_WAIT_NS);
}

static inline bool pi_counts_bytes(const struct pi_event_summary *event)
{
	return event && event->event.unit == PI_UNIT_BYTES;
}

/* Its time is its samples times its interval, because that did not change during the recording. */
static inline bool pi_is_evenly_timed(const struct pi_event_summary *event)
{
	return pi_is_timed(event) && event->amount == event->counts.samples * event->event.interval;
}

/* Samples say little of bytes, or of waits for locks. */
static inline enum pi_metric pi_own_metric(const struct pi_event_summary *event)
{
	return pi_counts_bytes(event)		      ? PI_METRIC_BYTES
	       : event->event.unit == PI_UNIT_WAIT_NS ? PI_METRIC_NS
						      : PI_METRIC_SAMPLES;
}

/* A sample stands for the intervals that end at its time. */
static inline bool pi_has_spans(const struct pi_event_record *event)
{
	return event->unit == PI_UNIT_WALL_NS || event->unit == PI_UNIT_WAIT_NS;
}

static inline bool pi_has_states(const struct pi_event_summary *event)
{
	return event && event->event.unit == PI_UNIT_WALL_NS;
}

/* From another tool's file: its samples have no times, and one record stands for many. */
static inline bool pi_is_imported(const struct pi_event_summary *event)
{
	return event && strcmp(event->event.engine, PI_IMPORTED_ENGINE) == 0;
}

/* The last frame of each of its samples is the class of an object or a lock. */
static inline bool pi_ends_in_classes(const struct pi_event_summary *event)
{
	return event && !pi_is_imported(event) && event->event.traits & PI_TRAIT_CLASS_LEAF;
}

/* Its samples are the nodes of exact trees, and each counts as its calls. */
static inline bool pi_is_exact(const struct pi_event_summary *event)
{
	return event && event->event.unit == PI_UNIT_CALLS;
}

static inline bool pi_is_sched(const struct pi_event_summary *event)
{
	return event && !pi_has_stacks(event) && (event->event.traits & PI_TRAIT_SCHEDULING);
}

static inline bool pi_is_itt(const struct pi_event_summary *event)
{
	return event && !pi_has_stacks(event) &&
	       (event->event.traits & (PI_TRAIT_TASKS | PI_TRAIT_VITALS)) == PI_TRAIT_TASKS;
}

/* Its report is that of tasks and counters. */
static inline bool pi_has_annotations(const struct pi_event_summary *event)
{
	return pi_is_itt(event) || (event && event->event.traits & PI_TRAIT_VITALS);
}

void pi_summary_clear(struct pi_summary *summary);

#endif
