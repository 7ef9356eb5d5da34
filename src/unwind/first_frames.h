/* first_frames.h: where a thread begins, in code that has no unwind rule to say so. */
#ifndef PI_UNWIND_FIRST_FRAMES_H
#define PI_UNWIND_FIRST_FRAMES_H

#include "unwind/walk.h"

/* Whether the walk, which is at `address` in this mapping, has reached its thread's first frame. */
bool pi_is_first_frame(const struct pi_mapping *mapping, uint64_t address,
		       const struct pi_walk *walk);

/* musl has neither rules nor frame pointers, and one small frame of its own below main() or a
 * thread's routine. Steps over such a frame, if the next return address is a first frame's. */
bool pi_step_to_first_frame(struct pi_process *process, struct pi_walk *walk);

#endif
