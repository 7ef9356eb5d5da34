/* clocks.h: the sources of metrics, as one thread of the system reads them. */
#ifndef PI_AGENT_JPROF_PROBES_CLOCKS_H
#define PI_AGENT_JPROF_PROBES_CLOCKS_H

#include "agent/jprof/agent.h"
#include "base/clock.h"
#include "sys/perf/thread_metrics.h"

#define PI_COUNTER_SOURCES (PI_FROM(INSTRUCTIONS) | PI_FROM(CYCLES))

/* A zeroed struct is closed. */
struct pi_jprof_clocks {
	unsigned sources;
	struct pi_thread_clock cpu;
	struct pi_thread_metrics *counters; /* or NULL */
	uint64_t latest[PI_SOURCES];
};

static inline uint64_t pi_jprof_ticks(void)
{
	return __builtin_expect(pi_jprof.has_counter, 1) ? pi_ticks() : pi_now();
}

/* Settles the metrics and their sources. One that was only implied gives way if it cannot be
 * had. */
PI_MUST_CHECK int pi_jprof_choose_sources(const struct pi_jprof_options *options,
					  struct pi_call_setup *setup, struct pi_err *err);

/* Opens what is missing, and counts from now on. False if the thread got no hardware counters. */
bool pi_jprof_clocks_restart(struct pi_jprof_clocks *clocks, unsigned sources);
void pi_jprof_clocks_close(struct pi_jprof_clocks *clocks);

/* These add how far each source but the ticks has advanced, and give the new end of `amounts`. */
uint64_t *pi_jprof_counters_advance(struct pi_jprof_clocks *clocks, uint64_t *amounts);

static inline uint64_t *pi_jprof_clocks_advance(struct pi_jprof_clocks *clocks, uint64_t *amounts)
{
	if (clocks->sources & PI_FROM(CPU_NS)) {
		uint64_t now = pi_thread_clock_read(&clocks->cpu);
		*amounts++ += now - clocks->latest[PI_SOURCE_CPU_NS];
		clocks->latest[PI_SOURCE_CPU_NS] = now;
	}
	return clocks->sources & PI_COUNTER_SOURCES ? pi_jprof_counters_advance(clocks, amounts)
						    : amounts;
}

#endif
