/*
 * pump.h: a thread that moves records from the kernel's rings into a queue.
 *
 * A sample takes 64 KB of a ring however short its stack is, and rings are locked memory, so they
 * hold milliseconds. The queue has only what was copied, and outlasts a long round of the recorder.
 */
#ifndef PI_RECORD_PERF_PUMP_H
#define PI_RECORD_PERF_PUMP_H

#include "sys/perf/rings.h"

struct pi_perf_pump;

/* `on_record` is called from either thread, one call at a time, and returns true to ask for a round
 * now. It may be NULL. */
struct pi_pump_listener {
	bool (*on_record)(void *context, const struct pi_perf_record *record);
	void *context;
};

/* Borrows the rings, which only the pump may read from now on. `samples` may be NULL. */
PI_MUST_CHECK int pi_perf_pump_new(struct pi_perf_rings *side_band, struct pi_perf_rings *samples,
				   struct pi_pump_listener listener, struct pi_perf_pump **out,
				   struct pi_err *err);

/* Accepts NULL. */
void pi_perf_pump_free(struct pi_perf_pump *pump);

/* Returns a descriptor that is readable when a round is wanted. */
int pi_perf_pump_fd(const struct pi_perf_pump *pump);

/* The thread's walks need nothing from this address on, so it is not moved. 0 takes that back. */
void pi_perf_pump_set_stack_end(struct pi_perf_pump *pump, uint32_t tid, uint64_t end);

/* Takes all records up to now for pi_perf_pump_next(), and returns that time. With `may_lag`, a
 * pump that is behind gives those up to an earlier time. */
uint64_t pi_perf_pump_begin_round(struct pi_perf_pump *pump, bool may_lag);

/* The record's pointers are valid until the next round begins. */
bool pi_perf_pump_next(struct pi_perf_pump *pump, struct pi_perf_record *record);

/* Visits the records that have come since this round began, without what they point to. */
void pi_perf_pump_look_ahead(struct pi_perf_pump *pump,
			     void (*visit)(void *context, const struct pi_perf_record *record),
			     void *context);

#endif
