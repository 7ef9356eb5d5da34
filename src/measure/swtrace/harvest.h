/* harvest.h: copies the hooks out of a pool that is being written; gives them in order of time. */
#ifndef PI_MEASURE_SWTRACE_HARVEST_H
#define PI_MEASURE_SWTRACE_HARVEST_H

#include "base/vector.h"
#include "format/writer.h"
#include "protocol/swtrace/pool.h"

/* What was copied from one block. */
struct pi_hook_batch {
	struct pi_block_owner owner;
	uint64_t ticket, first_ns;
	unsigned hooks; /* that the block had */
	size_t at, end; /* in the harvest's cells */
	bool announced; /* for the caller */
};

struct pi_merge_key {
	uint64_t time_ns; /* of its next hook */
	struct pi_hook_batch *batch;
};

/* A zeroed harvest is empty. */
struct pi_harvest {
	PI_VECTOR(struct pi_cell) cells;
	PI_VECTOR(struct pi_hook_batch) batches;
	PI_VECTOR(struct pi_merge_key) heap;
	uint64_t dropped, overwritten; /* hooks that go with those copied */
	uint64_t damaged;	       /* blocks; final once all hooks have been read */
};

/* Copies all hooks, and leaves the pool as it is. Returns 0 or -ENOMEM. */
PI_MUST_CHECK int pi_harvest_copy(struct pi_harvest *harvest, const struct pi_hook_pool *pool);

/* Copies those that are new since the last call, and frees their blocks. A thread's hooks are in
 * order from call to call. A pool has one such reader at a time. Returns 0 or -ENOMEM. */
PI_MUST_CHECK int pi_harvest_take(struct pi_harvest *harvest, const struct pi_hook_pool *pool);

/* The time of the next hook, or UINT64_MAX. */
static inline uint64_t pi_harvest_next_ns(const struct pi_harvest *harvest)
{
	return harvest->heap.count ? harvest->heap.items[0].time_ns : UINT64_MAX;
}

/* Returns the next hook and where it is from, or NULL. Both are valid until the next copy or
 * take. */
struct pi_hook_batch *pi_harvest_next(struct pi_harvest *harvest, struct pi_record *record);

/* Returns the hooks that pi_harvest_next() would give next, for as long as they are plain, from
 * that batch and from before that time. There is room for PI_BLOCK_CELLS. */
size_t pi_harvest_more(struct pi_harvest *harvest, struct pi_hook_batch *batch, uint64_t until_ns,
		       struct pi_plain_hook *hooks);

void pi_harvest_clear(struct pi_harvest *harvest);

#endif
