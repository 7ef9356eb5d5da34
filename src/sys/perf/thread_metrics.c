#include "sys/perf/thread_metrics.h"

#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "sys/machine.h"
#include "sys/perf/pmc.h"

enum pi_usage_kind pi_usage_kind_of(const struct pi_perf_event *event)
{
	static const uint64_t configs[PI_USAGE_KINDS] = {
		[PI_USAGE_TIME] = PERF_COUNT_SW_CPU_CLOCK,
		[PI_USAGE_FAULTS] = PERF_COUNT_SW_PAGE_FAULTS,
		[PI_USAGE_MINOR_FAULTS] = PERF_COUNT_SW_PAGE_FAULTS_MIN,
		[PI_USAGE_MAJOR_FAULTS] = PERF_COUNT_SW_PAGE_FAULTS_MAJ,
		[PI_USAGE_SWITCHES] = PERF_COUNT_SW_CONTEXT_SWITCHES,
	};
	enum pi_usage_kind kind = 0;

	while (kind < PI_USAGE_KINDS && !pi_event_is_software(event, configs[kind]))
		kind++;
	return kind;
}

struct pi_counter_plan pi_plan_without_usage(const struct pi_counter_plan *plan)
{
	struct pi_counter_plan rest = *plan;

	rest.count = 0;
	for (size_t i = 0; i < plan->count; i++)
		if (pi_usage_kind_of(&plan->events[i]) == PI_USAGE_KINDS)
			rest.events[rest.count++] = plan->events[i];
	return rest;
}

static bool cores_are_alike(void)
{
	static _Atomic int answer = -1;

	if (answer < 0)
		answer = pi_cores_are_alike(PI_EVENT_SOURCES);
	return answer;
}

int pi_thread_metrics_open(struct pi_thread_metrics *metrics, const struct pi_counter_plan *plan,
			   struct pi_thread_clock *clock, struct pi_err *err)
{
	struct pi_counter_plan counted = pi_plan_without_usage(plan);
	struct pi_counter_target target = PI_THREAD_TARGET(0);
	uint64_t first[PI_MAX_METRICS] = { 0 };

	/* Between context switches, the sequence number is even. */
	*metrics = (struct pi_thread_metrics){ .count = plan->count, .usage_sequence = 1 };
	for (size_t i = 0; i < plan->count; i++) {
		enum pi_usage_kind kind = metrics->kinds[i] = pi_usage_kind_of(&plan->events[i]);
		metrics->wants_faults |= kind >= PI_USAGE_FAULTS && kind <= PI_USAGE_MAJOR_FAULTS;
		metrics->wants_switches |= kind == PI_USAGE_SWITCHES;
	}
	/* A thread can be moved in mid-read, and a counter that its new core lacks would crash
	 * it. */
	target.read_in_user_mode = counted.count > 0 && cores_are_alike();

	int rc = pi_counters_open(&metrics->counters, &counted, target, err);
	for (size_t i = 0; i < metrics->counters.count; i++) {
		void *page = target.read_in_user_mode && pi_event_is_hardware(&counted.events[i])
				     ? mmap(NULL, (size_t)getpagesize(), PROT_READ, MAP_SHARED,
					    metrics->counters.items[i].fd, 0)
				     : MAP_FAILED;
		metrics->pages[i] = page == MAP_FAILED ? NULL : page;
	}
	if (rc == 0)
		rc = pi_counters_run(&metrics->counters, true, err);
	if (rc == 0)
		rc = pi_thread_metrics_read(metrics, clock, first, err);
	memcpy(metrics->first, first, sizeof(first));
	if (rc < 0)
		pi_thread_metrics_close(metrics);
	return rc;
}

void pi_thread_metrics_close(struct pi_thread_metrics *metrics)
{
	for (size_t i = 0; i < metrics->counters.count; i++)
		if (metrics->pages[i])
			munmap((void *)metrics->pages[i], (size_t)getpagesize());
	pi_counters_close(&metrics->counters);
	metrics->count = 0;
}

static void update_usage(struct pi_thread_metrics *metrics, const struct pi_thread_clock *clock)
{
	uint32_t turn = clock->page ? clock->page->lock : metrics->usage_sequence + 1;

	if (metrics->wants_faults || (metrics->wants_switches && turn != metrics->usage_sequence)) {
		metrics->usage_sequence = turn;
		getrusage(RUSAGE_THREAD, &metrics->usage);
	}
}

static int read_counters(const struct pi_thread_metrics *metrics, uint64_t *values,
			 struct pi_err *err)
{
	size_t count = metrics->counters.count, done = 0;

	while (done < count && metrics->pages[done] &&
	       pi_pmc_count(metrics->pages[done], &values[done]))
		done++;
	if (done == count)
		return 0;

	struct pi_count counts[PI_MAX_METRICS];
	int saved_errno = errno, rc = pi_counters_read(&metrics->counters, counts, err);
	for (size_t i = 0; rc == 0 && i < count; i++)
		values[i] = pi_count_scaled(counts[i]);
	errno = saved_errno;
	return rc;
}

uint64_t pi_usage_of(const struct rusage *usage, enum pi_usage_kind kind)
{
	if (kind == PI_USAGE_TIME)
		return (uint64_t)(usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * PI_SECOND +
		       (uint64_t)(usage->ru_utime.tv_usec + usage->ru_stime.tv_usec) * PI_US;
	if (kind == PI_USAGE_SWITCHES)
		return (uint64_t)(usage->ru_nvcsw + usage->ru_nivcsw);
	return (uint64_t)((kind == PI_USAGE_MAJOR_FAULTS ? 0 : usage->ru_minflt) +
			  (kind == PI_USAGE_MINOR_FAULTS ? 0 : usage->ru_majflt));
}

int pi_thread_metrics_read(struct pi_thread_metrics *metrics, struct pi_thread_clock *clock,
			   uint64_t *values, struct pi_err *err)
{
	uint64_t counted[PI_MAX_METRICS] = { 0 };
	int rc = read_counters(metrics, counted, err);

	if (rc < 0)
		return rc;
	update_usage(metrics, clock);
	for (size_t i = 0, next = 0; i < metrics->count; i++) {
		enum pi_usage_kind kind = metrics->kinds[i];
		uint64_t value = kind == PI_USAGE_KINDS	 ? counted[next++]
				 : kind == PI_USAGE_TIME ? pi_thread_clock_read(clock)
							 : pi_usage_of(&metrics->usage, kind);
		/* The estimate for a multiplexed event can shrink. */
		metrics->latest[i] = PI_MAX(value, metrics->latest[i]);
		values[i] = metrics->latest[i] - metrics->first[i];
	}
	return 0;
}
