/* thread_metrics.h: counts of the calling thread, each from its cheapest source. */
#ifndef PI_SYS_PERF_THREAD_METRICS_H
#define PI_SYS_PERF_THREAD_METRICS_H

#include <sys/resource.h>

#include "sys/perf/counters.h"
#include "sys/perf/thread_clock.h"

#define PI_MAX_METRICS 8

/* What the kernel counts for every thread, with no need of perf_event. */
enum pi_usage_kind {
	PI_USAGE_TIME,
	PI_USAGE_FAULTS,
	PI_USAGE_MINOR_FAULTS,
	PI_USAGE_MAJOR_FAULTS,
	PI_USAGE_SWITCHES,
	PI_USAGE_KINDS /* the event is none of these */
};

enum pi_usage_kind pi_usage_kind_of(const struct pi_perf_event *event);
uint64_t pi_usage_of(const struct rusage *usage, enum pi_usage_kind kind);

/* The plan without the events that are usage. */
struct pi_counter_plan pi_plan_without_usage(const struct pi_counter_plan *plan);

/* A zeroed struct is closed. */
struct pi_thread_metrics {
	size_t count;
	enum pi_usage_kind kinds[PI_MAX_METRICS];
	uint64_t first[PI_MAX_METRICS], latest[PI_MAX_METRICS];
	struct pi_counters counters;
	const struct perf_event_mmap_page *pages[PI_MAX_METRICS]; /* of the counters, or NULL */

	bool wants_faults, wants_switches;
	struct rusage usage;
	uint32_t usage_sequence;
};

/* Starts counting. `clock` is the same in every call. */
PI_MUST_CHECK int pi_thread_metrics_open(struct pi_thread_metrics *metrics,
					 const struct pi_counter_plan *plan,
					 struct pi_thread_clock *clock, struct pi_err *err);
void pi_thread_metrics_close(struct pi_thread_metrics *metrics);

/* Fills a value for each event of the plan. None is ever less than before. */
PI_MUST_CHECK int pi_thread_metrics_read(struct pi_thread_metrics *metrics,
					 struct pi_thread_clock *clock, uint64_t *values,
					 struct pi_err *err);

#endif
