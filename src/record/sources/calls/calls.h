/*
 * calls.h: the event `calls`. JProf builds the trees in each JVM, and sends their changes through a
 * connection of its own. Zeroed, it is closed; without that event all of this does nothing.
 */
#ifndef PI_RECORD_SOURCES_CALLS_CALLS_H
#define PI_RECORD_SOURCES_CALLS_CALLS_H

#include "base/map.h"
#include "format/names.h"
#include "protocol/jprof/link.h"

struct pi_recorder;

struct pi_calls {
	char *options; /* for the agent; NULL while this is closed */
	struct pi_jprof_listener listener;
	int events; /* an epoll descriptor for all sockets */
	PI_VECTOR(struct pi_calls_link *) links;
	struct pi_map connected; /* the pids that have, for others to take out */
};

PI_MUST_CHECK int pi_calls_open(struct pi_recorder *recorder, struct pi_err *err);

/* Returns when the JVM's probes are in. */
PI_MUST_CHECK int pi_calls_attach(struct pi_recorder *recorder, pid_t pid, struct pi_err *err);

/* What to poll before pi_calls_serve(), or -1. */
static inline int pi_calls_descriptor(const struct pi_calls *calls)
{
	return calls->options ? calls->events : -1;
}

/* Adds what has arrived. True if that has calls, which should reach the file soon. */
bool pi_calls_serve(struct pi_recorder *recorder);

void pi_calls_switch_names(struct pi_calls *calls, struct pi_names *names);

/* For a file that ends while JVMs go on. */
void pi_calls_add_notes(struct pi_calls *calls);

/* Ends the agents that still run, and adds the rest of their trees. */
void pi_calls_finish(struct pi_recorder *recorder);

void pi_calls_close(struct pi_calls *calls);

#endif
