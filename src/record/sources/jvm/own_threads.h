/* own_threads.h: the CPU time of the threads that our library runs in a JVM. */
#ifndef PI_RECORD_SOURCES_JVM_OWN_THREADS_H
#define PI_RECORD_SOURCES_JVM_OWN_THREADS_H

#include "base/map.h"

/* A zeroed struct knows of no threads. */
struct pi_own_threads {
	struct pi_map cpu_ns; /* by tid */
	uint64_t next_search_ns, first_search_ns;
};

struct pi_recording;
struct pi_target;

/* Adds what our threads in the target have used since the last call to the recording's cost. */
void pi_own_threads_count(struct pi_recording *recording, struct pi_target *target);

#endif
