/* profile.h: the call trees of a process, live or played back, and the ways to write them. */
#ifndef PI_CALLTREE_PROFILE_H
#define PI_CALLTREE_PROFILE_H

#include <stdio.h>

#include "calltree/methods.h"
#include "calltree/metrics.h"
#include "calltree/tree.h"
#include "format/writer.h"

#define PI_CALLS_EVENT "calls"

struct pi_call_thread {
	uint32_t tid;
	const char *name, *word; /* the second is its id and name as JProf's logs spell them */
	struct pi_call_tree tree;
	uint32_t at; /* the node that it was in when it was listed, or 0 */
};

typedef PI_VECTOR(struct pi_call_thread) pi_call_threads;

/* How the logs look. */
struct pi_call_style {
	bool types, legend, deltas, padded, births, identities, object_records;
};

enum {
	PI_ALLOCATED_OBJECTS,
	PI_ALLOCATED_BYTES,
	PI_LIVE_OBJECTS,
	PI_LIVE_BYTES,
	PI_OBJECT_VALUES
};

/* The objects of one class that one node has made. */
struct pi_object_count {
	uint32_t node;
	const char *name; /* a word in parentheses */
	uint64_t values[PI_OBJECT_VALUES];
};

typedef PI_VECTOR(struct pi_object_count) pi_object_counts;

/* A profile to be written. It borrows all that it points to. */
struct pi_call_profile {
	const struct pi_call_space *space;
	const struct pi_call_methods *methods;
	const struct pi_call_setup *setup;
	const pi_call_threads *threads;
	uint32_t pid;
	uint64_t elapsed_ticks;
	const char *warning;		 /* a sentence, or NULL */
	const pi_object_counts *objects; /* in the order of their nodes, or NULL */
};

/* Sets its names from any bytes. False when memory is out. */
bool pi_call_thread_name(struct pi_call_thread *thread, struct pi_arena *arena, const char *name);

/* A node's own share of each source without the probes' cost, and what was taken off. */
void pi_call_amounts(const struct pi_call_setup *setup, const struct pi_call_visit *visit,
		     uint64_t amounts[PI_SOURCES], uint64_t removed[PI_SOURCES]);

/* In nanoseconds: CPU time if it was read, else that of the clock. */
uint64_t pi_call_time(const struct pi_call_setup *setup, const uint64_t amounts[PI_SOURCES]);

/* log-rt. False when memory is out; a failure to write shows in the stream. */
bool pi_call_profile_print(const struct pi_call_profile *profile, const struct pi_call_style *style,
			   FILE *out);

/* The record of the event calls, with the id 0. */
struct pi_record pi_calls_event(bool timed, uint64_t time_ns);

#endif
