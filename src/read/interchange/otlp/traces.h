/* traces.h: when each thread worked on a request that has a W3C trace id. Set `scan` in a zeroed
 * struct, and make it the scan's observer. */
#ifndef PI_READ_INTERCHANGE_OTLP_TRACES_H
#define PI_READ_INTERCHANGE_OTLP_TRACES_H

#include "read/query/scan.h"
#include "read/query/tasks.h"

#define PI_TRACE_ID_SIZE 16

struct pi_traces {
	const struct pi_scan *scan;
	struct pi_tasks tasks;
	PI_VECTOR(struct pi_traced_span) spans;
	bool is_sorted;
};

bool pi_traces_observe(void *traces, const struct pi_record *record);

/* The id's bytes, or NULL. No record may follow. */
const uint8_t *pi_trace_at(struct pi_traces *traces, uint32_t pid, uint32_t tid, uint64_t time_ns);

void pi_traces_clear(struct pi_traces *traces);

#endif
