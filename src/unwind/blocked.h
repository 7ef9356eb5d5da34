/* blocked.h: for a blocked thread, /proc has only the pc and the stack pointer. Where no frame has
 * saved the frame pointer by the time that one needs it, it is searched for on the stack. */
#ifndef PI_UNWIND_BLOCKED_H
#define PI_UNWIND_BLOCKED_H

#include "unwind/walk.h"

static inline bool pi_walk_knows_fp(const struct pi_walk *walk)
{
	return walk->regs.known >> PI_FP & 1;
}

/* Sets the frame pointer of the walk's native frame. `mapping` is NULL if that frame has no
 * rule. */
bool pi_find_frame_pointer(struct pi_process *process, const struct pi_mapping *mapping,
			   struct pi_walk *walk);

typedef PI_VECTOR(uint8_t) pi_stack_copy;

/* Copies a blocked thread's stack, and replaces the list with its frames. Returns false if
 * `is_still_blocked` says that the thread ran during the copy. */
bool pi_unwind_blocked(struct pi_process *process, const struct pi_regs *regs, pi_stack_copy *copy,
		       bool (*is_still_blocked)(void *context), void *context,
		       pi_frame_list *frames, enum pi_stack_status *status);

#endif
