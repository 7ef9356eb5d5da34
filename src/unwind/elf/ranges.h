/* ranges.h: address ranges, added in any order and then searched. They are dealt into buckets by
 * start address, which takes a fraction of the time of sorting. A zeroed index is empty. */
#ifndef PI_UNWIND_ELF_RANGES_H
#define PI_UNWIND_ELF_RANGES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/vector.h"

/* 32 MB. The largest programs have about a million functions. */
#define PI_MAX_RANGES (1U << 21)

struct pi_range {
	uint32_t start; /* from the index's `base` */
	uint32_t size;
	uint32_t value;
	uint32_t tag : 8;
	uint32_t next : 24; /* in its bucket, counted from 1 */
};

struct pi_ranges {
	uint64_t base, span;
	PI_VECTOR(struct pi_range) all;
	struct pi_range_bucket *buckets;
	size_t bucket_count;
	unsigned shift;
};

/* An empty index for ranges that start in [low, high), up to 4 GB from `low`. */
void pi_ranges_init(struct pi_ranges *ranges, uint64_t low, uint64_t high, size_t expected);

/* Leaves out a range that starts elsewhere, or for which there is no room. */
static inline void pi_ranges_add(struct pi_ranges *ranges, uint64_t start, uint64_t size,
				 uint32_t value, uint8_t tag)
{
	uint64_t offset = start - ranges->base;

	if (offset < ranges->span && size <= UINT32_MAX - offset &&
	    ranges->all.count < PI_MAX_RANGES)
		(void)pi_vector_push(
			&ranges->all,
			(struct pi_range){ (uint32_t)offset, (uint32_t)size, value, tag, 0 });
}

/* Call it once, between adding and searching. */
void pi_ranges_finish(struct pi_ranges *ranges);

/* Of the ranges that contain the address, one that starts last. */
const struct pi_range *pi_ranges_containing(const struct pi_ranges *ranges, uint64_t address);

/* Of the ranges of any size that start in [low, address], one that starts last. */
const struct pi_range *pi_ranges_nearest(const struct pi_ranges *ranges, uint64_t low,
					 uint64_t address);

/* After a search, leads through its other answers: those that start at the same address. */
const struct pi_range *pi_ranges_next_alias(const struct pi_ranges *ranges,
					    const struct pi_range *range);

size_t pi_ranges_bytes(const struct pi_ranges *ranges);

/* Releases the memory and leaves an empty index. */
void pi_ranges_clear(struct pi_ranges *ranges);

#endif
