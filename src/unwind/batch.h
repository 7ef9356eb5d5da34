/* batch.h: unwinds many samples together, with the same results as one by one.
 *
 * All walks go as far as the step cache takes them, on several threads if they are many. Those that
 * are stuck then have their reads made together, take one slow step each, and go on. No process may
 * change its mappings between the samples of a batch. A zeroed batch is empty. */
#ifndef PI_UNWIND_BATCH_H
#define PI_UNWIND_BATCH_H

#include "unwind/walk.h"

struct pi_batched_walk {
	struct pi_process *process;
	uint32_t tid;
	struct pi_walk walk;
	struct pi_unwound result;
	pi_frame_list frames;
	uint64_t steps_left; /* 0 once it is over */
};

struct pi_walk_batch {
	PI_VECTOR(struct pi_batched_walk) walks; /* those past `count` keep their lists for reuse */
	size_t count;
	PI_VECTOR(struct pi_batched_walk *) stuck;
};

/* Borrows the stack until the batch has run. False when memory is out. */
bool pi_walk_batch_add(struct pi_walk_batch *batch, struct pi_process *process, uint32_t tid,
		       const struct pi_regs *regs, const struct pi_stack *stack);

#define PI_MOST_WALKING_THREADS 8

void pi_walk_batch_run(struct pi_walk_batch *batch, size_t threads);

/* Appends a finished walk's frames, as pi_unwind() would. */
struct pi_unwound pi_walk_batch_take(struct pi_batched_walk *walk, pi_frame_list *frames);

void pi_walk_batch_clear(struct pi_walk_batch *batch);

#endif
