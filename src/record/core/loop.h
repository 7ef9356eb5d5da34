/* loop.h: the recorder's main loop, for `record`, the trace facility and ITT on its own. */
#ifndef PI_RECORD_CORE_LOOP_H
#define PI_RECORD_CORE_LOOP_H

#include "record/core/recorder.h"

struct pi_loop {
	uint64_t flush_every_ns;
	/* What ends a wait besides the recorder's own work: a descriptor or -1, and a time. */
	struct pi_wakeup wakeup;
	/* Where no descriptor can be shared, a change of this word ends a wait instead. */
	_Atomic uint32_t *futex;
	/* Runs after each wait, and must flush if `flushes`. If it has not drained, the loop does.
	 * Returns 0 to go on, 1 to end the loop, or -errno. */
	int (*step)(void *context, bool is_readable, bool flushes, struct pi_err *err);
	void *context;
};

/* The step may change `wakeup`. Returns 0 or the step's error, and leaves the file unfinished. */
PI_MUST_CHECK int pi_recorder_run(struct pi_recorder *recorder, struct pi_loop *loop,
				  struct pi_err *err);

#endif
