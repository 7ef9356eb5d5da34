/* safepoints.h: each safepoint of a JVM, with its operation and the time that reaching it took.
 *
 * From JDK 14 on, the JVM logs its last ten operations for its crash reports. An older one has only
 * the times of its last safepoint, and names the operation while that runs. */
#ifndef PI_UNWIND_HOTSPOT_ACTIVITY_SAFEPOINTS_H
#define PI_UNWIND_HOTSPOT_ACTIVITY_SAFEPOINTS_H

#include "unwind/elf/elf.h"
#include "unwind/hotspot/hotspot.h"

#define PI_MOST_SAFEPOINTS 32
#define PI_OPERATION_SIZE 64

struct pi_safepoint {
	char operation[PI_OPERATION_SIZE]; /* empty if unknown */
	uint64_t start_ns, end_ns;
	uint64_t reaching_ns; /* from the start */
};

struct pi_safepoints {
	/* Addresses, or 0. */
	uint64_t log_variable, operation_variable;
	uint64_t begin_variable, end_variable, sync_variable;
	uint64_t time_counter, sync_counter;
	uint64_t log_fields;

	bool was_read;
	uint64_t time_ns, sync_ns; /* the counters, as far as safepoints have been given */
	uint64_t given_ns;	   /* the end of the last one, on the JVM's clock */
	struct pi_safepoint seen;  /* while it lasted */
};

void pi_safepoints_find(struct pi_hotspot *jvm, struct pi_elf *libjvm, uint64_t bias);

/* Gives those that have ended since the last call, in order, and returns their number. With
 * `skips_past`, those before the first call do not count. */
size_t pi_hotspot_safepoints(struct pi_hotspot *jvm, bool skips_past,
			     struct pi_safepoint found[PI_MOST_SAFEPOINTS]);

#endif
