/* interpreter.h: steps out of interpreted frames, as far as that is the same on each CPU. */
#ifndef PI_UNWIND_HOTSPOT_INTERPRETER_H
#define PI_UNWIND_HOTSPOT_INTERPRETER_H

#include "unwind/hotspot/callers.h"

/* Adds the interpreted frame that the walk is in, and moves to its caller. */
enum pi_step pi_step_interpreted(struct pi_hotspot *jvm, struct pi_walk *walk);

/* The same for a frame that is known to be whole. */
enum pi_step pi_step_finished_frame(struct pi_hotspot *jvm, struct pi_walk *walk);

/* `method` is NULL if it is gone. False if there is no room for the frame. */
bool pi_add_interpreted(struct pi_hotspot *jvm, struct pi_walk *walk,
			const struct pi_method *method, uint64_t bcp);

#endif
