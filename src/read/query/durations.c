#include "read/query/durations.h"

#include <math.h>

#include "base/util.h"

#define KEPT_BITS 12
#define PERCENT_STEPS 1000000 /* as a double, 99.9 % of 1000 is more than 999 */

bool pi_durations_add(struct pi_durations *durations, uint64_t ns)
{
	uint64_t dropped = (UINT64_MAX >> __builtin_clzll(ns | 1)) >> KEPT_BITS;
	struct pi_map_slot *slot =
		pi_map_put(&durations->buckets, PI_MIN(ns | dropped, UINT64_MAX - 1) + 1);

	if (!slot)
		return false;
	slot->number++;
	durations->count++;
	durations->longest = PI_MAX(durations->longest, ns);
	return true;
}

static int by_key(const void *left, const void *right)
{
	const struct pi_map_slot *a = left, *b = right;

	return a->key < b->key ? -1 : a->key > b->key;
}

bool pi_durations_percentile(const struct pi_durations *durations, double percent, uint64_t *ns)
{
	const struct pi_map *buckets = &durations->buckets;
	PI_CLEANUP(free) struct pi_map_slot *sorted = calloc(buckets->count + 1, sizeof(*sorted));
	unsigned __int128 wanted =
		(unsigned __int128)durations->count * (uint64_t)llround(percent * PERCENT_STEPS);
	size_t count = 0;

	if (!sorted)
		return false;
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(buckets, slot));)
		sorted[count++] = *slot;
	qsort(sorted, count, sizeof(*sorted), by_key);
	*ns = 0;
	for (uint64_t i = 0, seen = 0; i < count; i++) {
		*ns = PI_MIN(sorted[i].key - 1, durations->longest);
		seen += sorted[i].number;
		if ((unsigned __int128)seen * 100 * PERCENT_STEPS >= wanted)
			break;
	}
	return true;
}

void pi_durations_clear(struct pi_durations *durations)
{
	pi_map_clear(&durations->buckets);
	*durations = (struct pi_durations){ 0 };
}
