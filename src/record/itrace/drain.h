/* drain.h: the recorder's half of the translating engine. It trusts nothing in the pool. */
#ifndef PI_RECORD_ITRACE_DRAIN_H
#define PI_RECORD_ITRACE_DRAIN_H

#include "protocol/itrace/pool.h"
#include "record/itrace/log.h"

struct pi_drain {
	struct pi_itrace_log *log;
	struct pi_itrace_pool *pool;
	int fd;
	uint32_t slot_count;
	char path[48];	/* by which other processes open the pool */
	pid_t to_adopt; /* once it traces one of its threads, the others are sent in too */
	bool any_joined;
	uint64_t checked_ns;
	struct pi_drain_thread *thread_states[PI_ITRACE_SLOTS];
};

PI_MUST_CHECK int pi_drain_new(struct pi_itrace_log *log, struct pi_drain **out,
			       struct pi_err *err);

/* Logs what the threads have run. If that is little and `may_wait`, waits briefly for more. */
void pi_drain_round(struct pi_drain *drain, bool may_wait);

/* Lets every thread go, logs the rest, and frees it. Accepts NULL. */
void pi_drain_end(struct pi_drain *drain);

#endif
