#include "unwind/step_cache.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/util.h"
#include "unwind/last_walk.h"

/* Most processes are short, and have few samples or none. */
#define FIRST_CAPACITY 128
#define GROWTH 4
#define LARGEST_CAPACITY 32768
#define HUGE_PAGE ((size_t)2 << 20)

static void place(struct pi_step_cache *cache, const struct pi_cached_step *step)
{
	struct pi_cached_step *pair = pi_step_pair(cache, step->key);

	if (pair[0].key != step->key && pair[0].key && pair[0].generation == cache->generation)
		pair[1] = pair[0];
	pair[0] = *step;
}

static void grow(struct pi_step_cache *cache)
{
	struct pi_step_cache old = *cache;
	size_t capacity = old.capacity ? old.capacity * GROWTH : FIRST_CAPACITY;
	size_t size = capacity * sizeof(*old.steps);
	struct pi_cached_step *steps =
		aligned_alloc(size < HUGE_PAGE ? 2 * sizeof(*steps) : HUGE_PAGE, size);

	if (!steps)
		return;
	/* In a virtual machine, a miss in the TLB costs more than one in the cache. */
	if (size >= HUGE_PAGE)
		madvise(steps, size, MADV_HUGEPAGE);
	cache->steps = memset(steps, 0, size);
	cache->capacity = capacity;
	for (size_t i = old.capacity; i-- > 0;)
		if (old.steps[i].key && old.steps[i].generation == cache->generation)
			place(cache, &old.steps[i]);
	free(old.steps);
}

void pi_step_cache_add(struct pi_step_cache *cache, struct pi_cached_step step,
		       const uint32_t *frames, size_t count)
{
	if (cache->is_off || count > UINT8_MAX || !step.key)
		return;
	if (cache->additions++ >= cache->capacity / 2 && cache->capacity < LARGEST_CAPACITY)
		grow(cache);
	step.generation = cache->generation;
	step.frame_count = (uint8_t)count;
	if (count > PI_STEP_FRAMES)
		step.many_frames = frames;
	else
		memcpy(step.frames, frames, count * sizeof(*frames));
	if (cache->steps)
		place(cache, &step);
}

void pi_step_cache_forget(struct pi_step_cache *cache)
{
	cache->additions = 0;
	if (++cache->generation != 0 || !cache->steps)
		return;
	memset(cache->steps, 0, cache->capacity * sizeof(*cache->steps));
	for (size_t i = 0; cache->last_walks && i < PI_LAST_WALKS; i++)
		if (cache->last_walks[i])
			cache->last_walks[i]->count = 0;
}

void pi_step_cache_clear(struct pi_step_cache *cache)
{
	for (size_t i = 0; cache->last_walks && i < PI_LAST_WALKS; i++)
		free(cache->last_walks[i]);
	free(pi_take(cache->last_walks));
	free(pi_take(cache->steps));
	cache->capacity = cache->last_walks_size = 0;
	pi_step_cache_forget(cache);
}
