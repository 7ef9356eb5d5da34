/* monitors.h: what JLM counts of each monitor, and its report. Times are ticks outside GC
 * pauses. */
#ifndef PI_AGENT_JPROF_EVENTS_MONITORS_H
#define PI_AGENT_JPROF_EVENTS_MONITORS_H

#include "agent/jprof/events/paths.h"

#define PI_LOCKS_CLASS "java/lang/PinspectLocks"

struct pi_lock_site {
	uint32_t node;
	uint64_t count, ticks;
};

typedef PI_VECTOR(struct pi_lock_site) pi_lock_sites;

struct pi_monitor {
	_Atomic uint64_t first_gets, recursive_gets, slow_gets, hold_ticks;
	_Atomic uint32_t waiters, arrivals; /* those who are blocked now, and all who ever were */
	_Atomic uint64_t held_since, freed_at;
	struct pi_monitor *next_dead;

	/* Under the table's lock. */
	uint64_t number;     /* 0: the record is spare */
	uint64_t open_ticks; /* of a hold that has not ended, as of the last report */
	uint32_t class;	     /* a label */
	bool is_dead;
	pi_lock_sites waited, held;
};

struct pi_monitor_table {
	PI_VECTOR(struct pi_monitor *) all;
	struct pi_monitor forgotten; /* the sums of those that died without ever being contended */
	struct pi_paths paths;
	uint64_t interval_ticks;
	bool has_times;
	unsigned refusals; /* methods that have no probes */
	bool has_missed;   /* a release, at the end of a stack */
};

void pi_print_monitors(FILE *out, const struct pi_monitor_table *table);

/* Defines the class of the probes, the first time. */
PI_MUST_CHECK int pi_monitors_open(JNIEnv *jni, struct pi_err *err);
jclass pi_monitors_probes(void);
void pi_monitors_count(JNIEnv *jni, bool on, bool with_times);
void pi_monitors_reset(void);
void pi_monitors_print(JNIEnv *jni, FILE *out, unsigned refusals);

#endif
