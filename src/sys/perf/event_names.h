/* event_names.h: every event that can be named without knowing the CPU's model. */
#ifndef PI_SYS_PERF_EVENT_NAMES_H
#define PI_SYS_PERF_EVENT_NAMES_H

#include "sys/perf/event.h"

/* Between samples, for an event of which nothing is known. */
#define PI_OTHER_EVENT_INTERVAL 1000000

/* The generic events: those of pi_perf_events, then the rarer ones. NULL after the last. */
const struct pi_perf_event *pi_generic_event(size_t index);

/* Takes a generic name, or a raw code such as r01c2, which the event then borrows as its name. */
PI_MUST_CHECK int pi_event_parse(const char *name, struct pi_perf_event *event, struct pi_err *err);

static inline bool pi_event_is_hardware(const struct pi_perf_event *event)
{
	return event->type != PERF_TYPE_SOFTWARE && event->type != PERF_TYPE_TRACEPOINT;
}

static inline bool pi_event_is_software(const struct pi_perf_event *event, uint64_t config)
{
	return event->type == PERF_TYPE_SOFTWARE && event->config == config;
}

#endif
