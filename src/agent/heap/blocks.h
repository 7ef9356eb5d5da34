/* blocks.h: samples the blocks that a program allocates, by their bytes, and follows them until
 * they are freed. Nothing here allocates, locks or changes errno. */
#ifndef PI_AGENT_HEAP_BLOCKS_H
#define PI_AGENT_HEAP_BLOCKS_H

#include "agent/sampler/agent.h"

#define PI_SIZE_CLASSES 16
#define PI_BUCKET_BITS 16

/* The bytes until the next sampled one. Each power of two counts by itself, or with one 65,536
 * times as large, so that a rare size is not left to chance among common ones. */
extern PI_THREAD_LOCAL uint32_t pi_bytes_left[PI_SIZE_CLASSES];

/* How many followed blocks each bucket has. Most have none, so a free costs one load. */
extern _Atomic uint8_t pi_bucket_counts[1 << PI_BUCKET_BITS];

static inline uint32_t *pi_countdown_of(size_t size)
{
	return &pi_bytes_left[(63 - __builtin_clzll(size | 1)) % PI_SIZE_CLASSES];
}

/* Counts the bytes and returns true, or else pi_block_sample() must follow the allocation. */
static inline bool pi_block_passes(size_t size)
{
	uint32_t *left = pi_countdown_of(size);

	if (__builtin_expect(*left <= size, false))
		return false;
	*left -= (uint32_t)size;
	return true;
}

/* Returns the block, which may be NULL. */
void *pi_block_sample(void *block, size_t size);

static inline size_t pi_bucket_of(const void *block)
{
	return (uintptr_t)block * UINT64_C(0x9E3779B97F4A7C15) >> (64 - PI_BUCKET_BITS);
}

static inline bool pi_block_may_be_followed(const void *block)
{
	return __builtin_expect(
		atomic_load_explicit(&pi_bucket_counts[pi_bucket_of(block)], memory_order_relaxed),
		0);
}

/* Comes before the block is freed, since its address may be reused at once. Returns its number, or
 * 0 if it was not followed. */
uint32_t pi_block_take(const void *block);

/* One of these two follows. Both accept 0. */
void pi_block_tell_freed(uint32_t number);
void pi_block_follow(const void *block, uint32_t number);

/* For a new recording, or the child of a fork. */
void pi_blocks_forget(void);

#endif
