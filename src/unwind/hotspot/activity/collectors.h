/* collectors.h: a JVM's pauses, from the counters that it keeps for jstat. They cost it nothing. */
#ifndef PI_UNWIND_HOTSPOT_ACTIVITY_COLLECTORS_H
#define PI_UNWIND_HOTSPOT_ACTIVITY_COLLECTORS_H

#include "unwind/hotspot/hotspot.h"

#define PI_MAX_COLLECTORS 4
#define PI_SHENANDOAH "Shenandoah"

struct pi_collector {
	char name[48];
	uint64_t counters[4];	  /* addresses */
	uint64_t count, pause_ns; /* as last read */
	bool was_read;
};

/* A zeroed struct knows nothing yet. */
struct pi_collectors {
	bool found;
	bool is_shenandoah; /* whose counters have whole cycles, so only safepoints tell its pauses
			     */
	uint64_t birth_counter, cause_counters[2];
	uint64_t epoch_ns; /* when the JVM's clock was 0; right to a millisecond */
	struct pi_collector items[PI_MAX_COLLECTORS];
};

struct pi_pauses {
	const char *collector;
	uint64_t count, total_ns;
	uint64_t last_start_ns, last_end_ns;
	char last_cause[48]; /* empty if unknown */
};

/* Returns false unless that collector has finished a pause since the last call, and is not in
 * one. With `skips_past`, those before the first call do not count. */
bool pi_hotspot_pauses(struct pi_hotspot *jvm, unsigned index, bool skips_past,
		       struct pi_pauses *pauses);

#endif
