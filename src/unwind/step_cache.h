/* step_cache.h: the usual steps of one process's walks, each whole in one cache line.
 *
 * The recorder runs with cold caches, so a walk costs what it misses. The slow steps put here what
 * they have worked out, and fast_walk.c repeats it. A zeroed cache is empty. */
#ifndef PI_UNWIND_STEP_CACHE_H
#define PI_UNWIND_STEP_CACHE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "unwind/dwarf/cfi.h"

enum pi_step_kind {
	PI_KIND_NATIVE,
	PI_KIND_FIRST,	  /* of a thread */
	PI_KIND_COMPILED, /* a call in a runtime's frame of a fixed size */
	PI_KIND_LEAF,	  /* interrupted there; it holds only if its callers are valid */
	PI_KIND_ENTRY,	  /* where native code has called the runtime's */
	PI_KIND_BYTECODE, /* found by the bytecode pointer of an interpreted frame */
	PI_STEP_KINDS
};

#define PI_STEP_FRAMES 10

struct pi_cached_step {
	uint64_t key;
	uint64_t checked_ns; /* when the code or the method was last seen to be there */
	uint16_t generation;
	uint8_t kind : 7;
	bool keeps_fp : 1; /* a leaf has not saved it */
	uint8_t frame_count;
	uint32_t size; /* from the stack pointer to the caller's */
	union {
		uint32_t frames[PI_STEP_FRAMES];
		const uint32_t *many_frames;
		struct {
			uint32_t frame;
			union {
				struct pi_short_rule rule;
				uint64_t method;
			};
		};
	};
};
_Static_assert(sizeof(struct pi_cached_step) == 64, "one cache line");

static inline const uint32_t *pi_step_frames(const struct pi_cached_step *step)
{
	return step->frame_count > PI_STEP_FRAMES ? step->many_frames : step->frames;
}

/* Offsets are from the frame pointer. */
struct pi_interpreter_layout {
	uint64_t start, end;
	int64_t method_slot, bcp_slot, sender_sp_slot;
};

#define PI_LAST_WALKS 256

struct pi_step_cache {
	struct pi_cached_step *steps; /* in pairs, the latest first */
	size_t capacity, additions;
	uint16_t generation;
	struct pi_last_walk **last_walks; /* PI_LAST_WALKS of them; or NULL */
	size_t last_walks_size;

	uint64_t trust_from_ns[PI_STEP_KINDS];
	struct pi_interpreter_layout interpreter;
	bool is_off; /* for comparing fast walks with slow ones */
};

static inline uint64_t pi_step_key(uint64_t pc, bool interrupted)
{
	return pc << 2 | interrupted;
}

/* A native method has no bytecode. */
static inline uint64_t pi_bytecode_key(uint64_t method, uint64_t bcp)
{
	return (bcp ?: method) << 2 | 2;
}

static inline struct pi_cached_step *pi_step_pair(const struct pi_step_cache *cache, uint64_t key)
{
	return &cache->steps[(key * UINT64_C(0x9E3779B97F4A7C15) >> 40) & (cache->capacity - 2)];
}

static inline bool pi_step_cache_is_on(const struct pi_step_cache *cache)
{
	return cache->steps && !cache->is_off;
}

/* The cache is on. Returns NULL if the step is unknown, or must be checked again. */
static inline const struct pi_cached_step *pi_step_find(const struct pi_step_cache *cache,
							uint64_t key)
{
	const struct pi_cached_step *step = pi_step_pair(cache, key);

	step += step->key != key;
	return step->key == key && step->generation == cache->generation &&
			       step->checked_ns >= cache->trust_from_ns[step->kind]
		       ? step
		       : NULL;
}

/* More than PI_STEP_FRAMES frames are borrowed until the next pi_step_cache_forget(). */
void pi_step_cache_add(struct pi_step_cache *cache, struct pi_cached_step step,
		       const uint32_t *frames, size_t count);

void pi_step_cache_forget(struct pi_step_cache *cache);

/* Forgets, and releases the table. */
void pi_step_cache_clear(struct pi_step_cache *cache);

#endif
