/*
 * tasks.h: pairs the begins and ends of the event `itt` into spans, in one pass. Memory follows the
 * tasks that are open.
 *
 * Set `names` and the callbacks in a zeroed struct, add every record, then finish and clear it.
 */
#ifndef PI_READ_QUERY_TASKS_H
#define PI_READ_QUERY_TASKS_H

#include "base/map.h"
#include "format/names.h"
#include "format/record.h"
#include "read/query/tally.h"

/* A span's kind is one of these or an enum pi_task_kind. */
enum {
	PI_SPAN_WAIT = PI_TASK_GC + 1, /* for a sync object */
	PI_SPAN_HOLD,
	PI_SPAN_KINDS
};

enum pi_span_status {
	PI_SPAN_WHOLE,
	PI_SPAN_END_LOST,   /* it ended before end_ns */
	PI_SPAN_UNFINISHED, /* it was open when its program or the recording ended, at end_ns */
};

struct pi_task_span {
	/* Never NULL. Equal texts have equal pointers, which last until the tasks are cleared. */
	const char *name, *domain;
	uint8_t kind, status;
	bool failed;	   /* it ended in an exception */
	bool is_recursive; /* it is nested in a task of its own name */
	uint32_t pid, tid; /* where it began */
	uint32_t depth;	   /* of a nested task, from 0 */
	uint64_t fiber;	   /* its virtual thread, or 0 */
	uint64_t start_ns, end_ns;
	uint64_t inner_ns; /* in the tasks nested directly in it */
	struct pi_instance id, parent;
	uint64_t name_bits; /* a bit for its name, and for each of those around it */
	uint64_t tag;	    /* the caller's; it starts as 0 */
};

/* A span is valid during the call. False when memory is out. */
typedef bool pi_span_sink(void *context, struct pi_task_span *span);

struct pi_tasks {
	const struct pi_names *names; /* the reader's */
	pi_span_sink *on_begin;	      /* optional */
	pi_span_sink *on_end;	      /* an inner task comes before the one around it */
	void *context;

	uint64_t unmatched_ends, unfinished, lost_ends, pauses;

	struct pi_map processes;
	PI_VECTOR(const char *) texts; /* by string, twice: as it is, and demangled */
	struct pi_tally own_texts;
	uint64_t last_ns;
	size_t open;
};

/* Passes over other events' records. False when memory is out, or 8 million tasks are open. */
bool pi_tasks_add(struct pi_tasks *tasks, const struct pi_record *record);

/* Ends what is still open. */
bool pi_tasks_finish(struct pi_tasks *tasks);

/* The thread's innermost open task, valid until the next record, or NULL. */
struct pi_task_span *pi_tasks_innermost(const struct pi_tasks *tasks, uint32_t pid, uint32_t tid);

/* A string of a record, in the form that spans have. NULL when memory is out. */
const char *pi_tasks_text(struct pi_tasks *tasks, uint32_t string);

void pi_tasks_clear(struct pi_tasks *tasks);

/* task, overlapped, region, frame, event, gc, wait or hold. */
const char *pi_span_kind_name(unsigned kind);

static inline uint64_t pi_span_length(const struct pi_task_span *span)
{
	return span->end_ns - span->start_ns;
}

/* Frames, regions and pauses concern all threads. */
static inline bool pi_span_is_process_wide(const struct pi_task_span *span)
{
	return span->kind == PI_TASK_REGION || span->kind == PI_TASK_FRAME ||
	       span->kind == PI_TASK_GC;
}

#endif
