/* timeline.h: as many timeline events as a page can hold, packed for
 * web/data/timeline_events.js. */
#ifndef PI_READ_HTML_TIMELINE_H
#define PI_READ_HTML_TIMELINE_H

#include "read/query/threads.h"
#include "read/text/json.h"
#include "read/views/timeline/events.h"

/* Each part is thinned by itself, so that a flood of one cannot push out another. */
struct pi_timeline_part {
	PI_VECTOR(struct pi_timeline_item) items;
	uint64_t seen;
	uint64_t least_ns; /* that a span needs to be kept */
	uint64_t halvings; /* of moments, each name keeps one in 2^halvings */
};

/* Set `threads` in a zeroed struct to begin. */
struct pi_timeline {
	struct pi_threads *threads;
	struct pi_tally names; /* kind, domain and name; the sum is the time in all its spans */
	PI_VECTOR(uint64_t) counts; /* by name */
	struct pi_timeline_part parts[PI_TIMELINE_EVENT_KINDS];
};

/* A pi_timeline_event_sink. */
bool pi_timeline_add(void *timeline, const struct pi_timeline_event *timeline_event);

/* False when memory is out. */
bool pi_put_timeline(struct pi_json *json, const char *key, struct pi_timeline *timeline);

void pi_timeline_clear(struct pi_timeline *timeline);

#endif
