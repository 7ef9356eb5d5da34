#include "agent/jprof/probes/clocks.h"

/* In the order of the sources. */
static const char *const counter_names[] = { "instructions", "cycles" };

static int open_counters(struct pi_jprof_clocks *clocks, struct pi_err *err)
{
	PI_CLEANUP(free) struct pi_thread_metrics *counters = calloc(1, sizeof(*counters));
	struct pi_counter_plan plan;

	if (!counters)
		return pi_fail(err, ENOMEM, "out of memory");

	int rc = pi_counter_plan_parse(&plan, PI_COUNT(counter_names), counter_names,
				       PI_MAX_METRICS, PI_MODE_PERMITTED, err);
	if (rc < 0)
		return rc;
	pi_counter_plan_decide(&plan);
	rc = pi_thread_metrics_open(counters, &plan, &clocks->cpu, err);
	if (rc == 0)
		clocks->counters = pi_take(counters);
	return rc;
}

static bool has_counters(struct pi_err *why_not)
{
	struct pi_jprof_clocks clocks = { 0 };
	bool opened = open_counters(&clocks, why_not) == 0;

	pi_jprof_clocks_close(&clocks);
	return opened;
}

static int give_way(const struct pi_jprof_options *options, struct pi_call_metrics *metrics,
		    const struct pi_err *why, struct pi_err *err)
{
	const struct pi_call_metrics *wanted = &options->metrics;
	const char *lacking = NULL;
	bool has_time = false;

	metrics->count = 0;
	for (size_t i = 0; i < wanted->count; i++) {
		struct pi_call_metric metric = wanted->items[i];
		has_time |= metric.kind == PI_PTT_CYCLES;
		if (pi_call_metric_sources(metric, 0) & PI_COUNTER_SOURCES)
			lacking = lacking ?: metric.kind == PI_CPI ? "CPI" : "PTT_INSTS";
		else
			metrics->items[metrics->count++] = metric;
	}
	if (!lacking)
		return 0;
	if (options->metrics_named)
		return pi_fail(err, ENOTSUP, "%s needs hardware counters: %s; use PTT_CYCLES",
			       lacking, why->msg);
	if (!has_time)
		metrics->items[metrics->count++] = (struct pi_call_metric){ .kind = PI_PTT_CYCLES };
	pi_jprof_warn("warning: %s gives way to PTT_CYCLES, since it needs hardware counters: %s",
		      lacking, why->msg);
	return 0;
}

int pi_jprof_choose_sources(const struct pi_jprof_options *options, struct pi_call_setup *setup,
			    struct pi_err *err)
{
	struct pi_err why_not;
	unsigned available = PI_COUNTER_SOURCES, wanted = 0;

	setup->metrics = options->metrics;
	for (size_t i = 0; i < setup->metrics.count; i++)
		wanted |= pi_call_metric_sources(setup->metrics.items[i], available);
	if (wanted & available && !has_counters(&why_not)) {
		available = 0;
		if (give_way(options, &setup->metrics, &why_not, err) < 0)
			return -ENOTSUP;
	}
	for (size_t i = 0; i < setup->metrics.count; i++)
		setup->sources |= pi_call_metric_sources(setup->metrics.items[i], available);
	return 0;
}

bool pi_jprof_clocks_restart(struct pi_jprof_clocks *clocks, unsigned sources)
{
	uint64_t ignored[PI_SOURCES] = { 0 };
	struct pi_err err;

	if (clocks->sources != sources) {
		pi_jprof_clocks_close(clocks);
		clocks->sources = sources;
		/* Without its page the clock is as right, but takes a system call. */
		if (sources & PI_FROM(CPU_NS) &&
		    pi_thread_clock_open(&clocks->cpu,
					 pi_jprof.has_counter ? pi_jprof.tick_scale : 0, &err) < 0)
			pi_jprof_tell("thread %d reads its CPU time slowly: %s", gettid(), err.msg);
		if (sources & PI_COUNTER_SOURCES && open_counters(clocks, &err) < 0)
			pi_jprof_tell("thread %d has no counters: %s", gettid(), err.msg);
	}
	pi_jprof_clocks_advance(clocks, ignored);
	return clocks->counters || !(sources & PI_COUNTER_SOURCES);
}

void pi_jprof_clocks_close(struct pi_jprof_clocks *clocks)
{
	if (clocks->counters)
		pi_thread_metrics_close(clocks->counters);
	free(clocks->counters);
	pi_thread_clock_close(&clocks->cpu);
	*clocks = (struct pi_jprof_clocks){ 0 };
}

uint64_t *pi_jprof_counters_advance(struct pi_jprof_clocks *clocks, uint64_t *amounts)
{
	uint64_t *latest = clocks->latest + PI_SOURCE_INSTRUCTIONS, now[PI_COUNT(counter_names)];
	struct pi_err err;

	if (!clocks->counters ||
	    pi_thread_metrics_read(clocks->counters, &clocks->cpu, now, &err) < 0)
		memcpy(now, latest, sizeof(now));
	for (size_t i = 0; i < PI_COUNT(now); i++) {
		if (clocks->sources >> (PI_SOURCE_INSTRUCTIONS + i) & 1)
			*amounts++ += now[i] - latest[i];
		latest[i] = now[i];
	}
	return amounts;
}
