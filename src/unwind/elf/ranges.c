#include "unwind/elf/ranges.h"

#include "base/util.h"

struct pi_range_bucket {
	uint32_t first; /* counted from 1 */
	uint32_t reach; /* the furthest end of a range in this bucket or an earlier one */
};

void pi_ranges_init(struct pi_ranges *ranges, uint64_t low, uint64_t high, size_t expected)
{
	*ranges = (struct pi_ranges){ .base = low };
	if (high > low && pi_vector_reserve(&ranges->all, PI_MIN(expected, PI_MAX_RANGES)))
		ranges->span = PI_MIN(high - low, UINT32_MAX);
}

void pi_ranges_finish(struct pi_ranges *ranges)
{
	/* About one range a bucket, because each link of a chain is a cache miss. */
	while (ranges->span >> ranges->shift > ranges->all.count)
		ranges->shift++;
	ranges->bucket_count = (ranges->span >> ranges->shift) + 1;
	ranges->buckets = calloc(ranges->bucket_count, sizeof(*ranges->buckets));
	if (!ranges->buckets) {
		pi_ranges_clear(ranges);
		return;
	}

	for (uint32_t i = 0; i < ranges->all.count; i++) {
		struct pi_range *range = &ranges->all.items[i];
		struct pi_range_bucket *bucket =
			&ranges->buckets[(uint64_t)range->start >> ranges->shift];
		range->next = bucket->first;
		bucket->first = i + 1;
		bucket->reach = PI_MAX(bucket->reach, range->start + range->size);
	}
	for (size_t i = 1; i < ranges->bucket_count; i++)
		ranges->buckets[i].reach =
			PI_MAX(ranges->buckets[i].reach, ranges->buckets[i - 1].reach);
}

static const struct pi_range *numbered(const struct pi_ranges *ranges, uint32_t number)
{
	return number ? &ranges->all.items[number - 1] : NULL;
}

/* The bucket's range that starts last but not after `offset`, and ends at `min_end` or later. */
static const struct pi_range *last_in_bucket(const struct pi_ranges *ranges, size_t bucket,
					     uint64_t offset, uint64_t min_end)
{
	const struct pi_range *best = NULL;

	for (const struct pi_range *range = numbered(ranges, ranges->buckets[bucket].first); range;
	     range = numbered(ranges, range->next))
		if (range->start <= offset && range->start + range->size >= min_end &&
		    (!best || range->start > best->start))
			best = range;
	return best;
}

const struct pi_range *pi_ranges_containing(const struct pi_ranges *ranges, uint64_t address)
{
	uint64_t offset = address - ranges->base;
	const struct pi_range *range = NULL;

	if (offset >= ranges->span)
		return NULL;
	for (size_t i = (offset >> ranges->shift) + 1;
	     !range && i > 0 && ranges->buckets[i - 1].reach > offset; i--)
		range = last_in_bucket(ranges, i - 1, offset, offset + 1);
	return range;
}

const struct pi_range *pi_ranges_nearest(const struct pi_ranges *ranges, uint64_t low,
					 uint64_t address)
{
	uint64_t offset = address - ranges->base;
	uint64_t floor = low > ranges->base ? low - ranges->base : 0;
	const struct pi_range *range = NULL;

	if (offset >= ranges->span)
		return NULL;
	for (size_t i = (offset >> ranges->shift) + 1; !range && i > floor >> ranges->shift; i--)
		range = last_in_bucket(ranges, i - 1, offset, 0);
	return range && range->start >= floor ? range : NULL;
}

const struct pi_range *pi_ranges_next_alias(const struct pi_ranges *ranges,
					    const struct pi_range *range)
{
	const struct pi_range *alias = numbered(ranges, range->next);

	while (alias && alias->start != range->start)
		alias = numbered(ranges, alias->next);
	return alias;
}

size_t pi_ranges_bytes(const struct pi_ranges *ranges)
{
	return ranges->all.count * sizeof(struct pi_range) +
	       ranges->bucket_count * sizeof(struct pi_range_bucket);
}

void pi_ranges_clear(struct pi_ranges *ranges)
{
	free(ranges->all.items);
	free(ranges->buckets);
	*ranges = (struct pi_ranges){ 0 };
}
