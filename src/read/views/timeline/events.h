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

/* A kind is one of these or that of a struct pi_span. */
enum {
	PI_HAPPENING_STATE = PI_SPAN_KINDS, /* named as by pi_state_name() */
	PI_HAPPENING_SYSCALL,
	PI_HAPPENING_INTERRUPT,
	PI_HAPPENING_HOOK, /* this and those after it have no length */
	PI_HAPPENING_MARKER,
	PI_HAPPENING_PAGE_FAULT,
	PI_HAPPENING_LOST,
	PI_HAPPENING_COUNTER,
	PI_HAPPENING_KINDS
};

struct pi_happening {
	unsigned kind;
	uint32_t pid, tid;	   /* tid 0: of the whole process */
	uint64_t fiber;		   /* a task's virtual thread, or 0 */
	uint64_t start_ns, end_ns; /* since the start */
	const char *name, *domain; /* valid during the call */
	double value;		   /* of a counter or a hook; how many were lost; else NAN */
	bool unfinished;	   /* its real end is unknown */
};

/* False when memory is out. */
typedef bool pi_happening_sink(void *context, const struct pi_happening *happening);

struct pi_happenings {
	struct pi_scan *scan;
	pi_happening_sink *on_end;   /* for each, once it is over */
	pi_happening_sink *on_begin; /* optional; for nested tasks only */
	void *context;

	struct pi_tasks tasks;
	struct pi_map places; /* of the threads, from 1 */
	PI_VECTOR(struct pi_happenings_thread) threads;
};

/* Becomes the scan's observer. */
void pi_happenings_begin(struct pi_happenings *happenings);

/* Ends what is still open. False when memory is out. */
bool pi_happenings_finish(struct pi_happenings *happenings);

void pi_happenings_clear(struct pi_happenings *happenings);

const char *pi_happening_kind_name(unsigned kind);

#endif
