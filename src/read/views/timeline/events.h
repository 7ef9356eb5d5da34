/*
 * events.h: all that a timeline shows besides samples, in one form and in one pass. It keeps
 * to the scan's query: a span is selected if it begins in the range, and a state is cut to it.
 *
 * Set the first four in a zeroed struct, begin, read the scan, then finish and clear it.
 */
#ifndef PI_READ_VIEWS_TIMELINE_EVENTS_H
#define PI_READ_VIEWS_TIMELINE_EVENTS_H

#include "read/query/scan.h"
#include "read/query/tasks.h"

/* A kind is one of these or that of a struct pi_task_span. */
enum {
	PI_TIMELINE_EVENT_STATE = PI_SPAN_KINDS, /* named as by pi_state_name() */
	PI_TIMELINE_EVENT_SYSCALL,
	PI_TIMELINE_EVENT_INTERRUPT,
	PI_TIMELINE_EVENT_HOOK, /* this and those after it have no length */
	PI_TIMELINE_EVENT_MARKER,
	PI_TIMELINE_EVENT_PAGE_FAULT,
	PI_TIMELINE_EVENT_LOST,
	PI_TIMELINE_EVENT_COUNTER,
	PI_TIMELINE_EVENT_KINDS
};

struct pi_timeline_event {
	unsigned kind;
	uint32_t pid, tid;	   /* tid 0: of the whole process */
	uint64_t fiber;		   /* a task's virtual thread, or 0 */
	uint64_t start_ns, end_ns; /* since the start */
	const char *name, *domain; /* valid during the call */
	double value;		   /* of a counter or a hook; how many were lost; else NAN */
	bool unfinished;	   /* its real end is unknown */
};

/* False when memory is out. */
typedef bool pi_timeline_event_sink(void *context, const struct pi_timeline_event *timeline_event);

struct pi_timeline_events {
	struct pi_scan *scan;
	pi_timeline_event_sink *on_end;	  /* for each, once it is over */
	pi_timeline_event_sink *on_begin; /* optional; for nested tasks only */
	void *context;

	struct pi_tasks tasks;
	struct pi_map places; /* of the threads, from 1 */
	PI_VECTOR(struct pi_timeline_events_thread) threads;
};

/* Becomes the scan's observer. */
void pi_timeline_events_begin(struct pi_timeline_events *timeline_events);

/* Ends what is still open. False when memory is out. */
bool pi_timeline_events_finish(struct pi_timeline_events *timeline_events);

void pi_timeline_events_clear(struct pi_timeline_events *timeline_events);

const char *pi_timeline_event_kind_name(unsigned kind);

#endif
