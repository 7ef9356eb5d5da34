/* trace_events.h: the syntax of Trace Event JSON, and its tracks. Set `json.out` and `summary` to
 * begin. */
#ifndef PI_READ_INTERCHANGE_CHROME_TRACE_EVENTS_H
#define PI_READ_INTERCHANGE_CHROME_TRACE_EVENTS_H

#include "read/query/summary.h"
#include "read/query/tally.h"
#include "read/text/json.h"

enum pi_track_kind {
	PI_TRACK_THREAD,
	PI_TRACK_FIBER,
	PI_TRACK_SCHEDULE, /* of a thread */
};

struct pi_track {
	uint32_t pid, kind;
	uint64_t id; /* a tid, or a virtual thread's */
};

struct pi_trace_events {
	struct pi_json json;
	const struct pi_summary *summary;
	struct pi_tally tracks; /* the tid that each is shown as */
	uint64_t count;
	bool failed; /* memory ran out; stays set */
};

void pi_trace_begin(struct pi_trace_events *trace);

/* Names the processes and the tracks, and ends the file. */
void pi_trace_end(struct pi_trace_events *trace);

/* Leaves the event open for more keys. */
void pi_trace_open(struct pi_trace_events *trace, const char *phase, const char *category,
		   const char *name, struct pi_track track, uint64_t time_ns);
void pi_trace_close(struct pi_trace_events *trace);

/* In microseconds, exactly. */
void pi_trace_time(struct pi_trace_events *trace, const char *key, uint64_t ns);

/* A key for the next value, which may be any text. */
void pi_trace_key(struct pi_trace_events *trace, const char *key);

#endif
