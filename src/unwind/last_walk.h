/* last_walk.h: the outer part of a thread's last walk, which its next one mostly shares.
 *
 * An equal pc and stack pointer prove nothing, since two callers may have frames of one size. So
 * each step keeps the words of the stack that decided it, and is reused only if all are unchanged.
 * Those loads do not wait for each other, as the steps' do. It may have been any thread's. */
#ifndef PI_UNWIND_LAST_WALK_H
#define PI_UNWIND_LAST_WALK_H

#include "unwind/walk.h"

#define PI_REMEMBERED_STEPS 192

/* A cached step, and the registers with which a walk took it. */
struct pi_taken_step {
	const struct pi_cached_step *step;
	uint64_t pc, sp, fp;
};

struct pi_remembered_step {
	uint64_t pc, sp, fp;
	uint16_t words, frames; /* with those of all its callers */
	bool needs_fp;
};

struct pi_last_walk {
	uint16_t generation; /* of the step cache */
	size_t count;
	uint64_t checked_ns[PI_STEP_KINDS];		      /* the oldest of each kind */
	struct pi_remembered_step steps[PI_REMEMBERED_STEPS]; /* outermost first */
	struct pi_stack_slot {
		uint64_t address, word;
	} words[2 * PI_REMEMBERED_STEPS];
	uint32_t frames[2 * PI_REMEMBERED_STEPS]; /* the outermost is at the end */
};

/* Returns NULL unless the process has many samples. It lives as long as the cache's table. */
struct pi_last_walk *pi_last_walk_of(struct pi_step_cache *cache, uint32_t tid);

/* How many steps a walk may still share, from the outermost on. */
size_t pi_last_walk_usable(const struct pi_last_walk *last, const struct pi_step_cache *cache);

/* Takes a walk that is at the pc and stack pointer of step `*count` - 1. Returns true if it has
 * added all further frames, and lowers `*count` otherwise. */
bool pi_last_walk_join(const struct pi_last_walk *last, size_t *count, struct pi_walk *walk,
		       struct pi_unwound *reached);

/* Keeps the `shared` outermost steps, and adds their callees, which are given innermost first. */
void pi_last_walk_keep(struct pi_last_walk *last, const struct pi_step_cache *cache, size_t shared,
		       const struct pi_taken_step *taken, size_t count,
		       const struct pi_stack *stack);

#endif
