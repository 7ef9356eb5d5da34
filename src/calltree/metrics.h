/* metrics.h: what probes read, what that costs, and the metrics that are made of it. */
#ifndef PI_CALLTREE_METRICS_H
#define PI_CALLTREE_METRICS_H

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/util.h"

#define PI_MAX_CALL_METRICS 8
#define PI_METRIC_TEXT_SIZE 32
#define PI_COSTS_TEXT_SIZE 512

/* The values are stored in files. */
enum pi_call_source {
	PI_SOURCE_TICKS,
	PI_SOURCE_CPU_NS,
	PI_SOURCE_INSTRUCTIONS,
	PI_SOURCE_CYCLES, /* the core's own */
	PI_SOURCES
};

#define PI_FROM(source) (1u << PI_SOURCE_##source)

enum pi_call_metric_kind {
	PI_PTT_INSTS,
	PI_PTT_CYCLES,
	PI_RAW_CYCLES,
	PI_LAT_CYCLES,
	PI_CPI,
	PI_METRIC_KINDS
};

struct pi_call_metric {
	uint8_t kind;
	uint8_t scale;	/* 0, or 1 to 4 for NSEC to SEC */
	uint8_t digits; /* that are shifted out */
};

struct pi_call_metrics {
	struct pi_call_metric items[PI_MAX_CALL_METRICS];
	size_t count;
};

/* What a call's two probes add to one source. */
struct pi_probe_cost {
	double inner;	/* in the method itself */
	double outer;	/* in its caller */
	uint64_t calls; /* that were measured; 0 if the cost is unknown */
};

struct pi_call_setup {
	unsigned sources;    /* a bit for each that is read */
	uint64_t tick_scale; /* as from pi_ticks_measure_scale() */
	struct pi_call_metrics metrics;
	struct pi_probe_cost costs[PI_SOURCES];
};

/* Adds those of a list such as "PTT_CYCLES:USEC+CPI", in any letter case. */
PI_MUST_CHECK int pi_call_metrics_parse(struct pi_call_metrics *metrics, const char *text,
					struct pi_err *err);

/* As it is parsed. */
void pi_call_metric_name(struct pi_call_metric metric, char text[PI_METRIC_TEXT_SIZE]);
void pi_call_metrics_format(const struct pi_call_metrics *metrics,
			    char text[PI_MAX_CALL_METRICS * PI_METRIC_TEXT_SIZE]);
const char *pi_call_metric_meaning(const struct pi_call_setup *setup, struct pi_call_metric metric);

/* The sources that it is made of, if those in `available` can be had. */
unsigned pi_call_metric_sources(struct pi_call_metric metric, unsigned available);

static inline bool pi_call_metric_is_composite(struct pi_call_metric metric)
{
	return metric.kind == PI_LAT_CYCLES || metric.kind == PI_CPI;
}

/* From an amount of each source. CPI is in thousandths. */
uint64_t pi_call_metric_value(const struct pi_call_setup *setup, struct pi_call_metric metric,
			      const uint64_t amounts[PI_SOURCES]);

/* A line for each source whose cost is known. */
void pi_probe_costs_format(const struct pi_probe_cost costs[PI_SOURCES],
			   char text[PI_COSTS_TEXT_SIZE]);
PI_MUST_CHECK int pi_probe_costs_parse(struct pi_probe_cost costs[PI_SOURCES], const char *text,
				       struct pi_err *err);

#endif
