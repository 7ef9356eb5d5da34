/* fast_walk.h: takes the steps that the cache has. Each reads the same words of the stack as the
 * slow step that it stands for, so the frames are the same. It changes nothing but the walk and its
 * thread's last one, so several threads may run it at once. */
#ifndef PI_UNWIND_FAST_WALK_H
#define PI_UNWIND_FAST_WALK_H

#include "unwind/walk.h"

/* Returns true at the thread's first frame. Otherwise the walk's next step must be a slow one. */
bool pi_walk_fast(const struct pi_process *process, struct pi_walk *walk,
		  struct pi_unwound *reached);

/* Starts loading what a walk from there will need. */
void pi_walk_prefetch(const struct pi_process *process, const struct pi_regs *regs,
		      const struct pi_stack *stack);

#endif
