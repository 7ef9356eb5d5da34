#include "read/fleet/thinning.h"

#include "read/fleet/schema.h"

static double survivors(const struct pi_stack_sum *sums, size_t count, uint64_t threshold)
{
	double light = 0;
	size_t heavy = 0;

	for (size_t i = 0; i < count; i++) {
		if (sums[i].weight >= threshold)
			heavy++;
		else
			light += (double)sums[i].weight;
	}
	return (double)heavy + light / (double)threshold;
}

static uint64_t find_threshold(const struct pi_stack_sum *sums, size_t count, size_t limit)
{
	uint64_t low = 1, high = 2;

	for (; high < UINT64_MAX / 4 && survivors(sums, count, high) > (double)limit; high *= 2)
		low = high;
	while (high - low > 1) {
		uint64_t middle = low + (high - low) / 2;
		*(survivors(sums, count, middle) > (double)limit ? &low : &high) = middle;
	}
	return high;
}

static uint64_t stratum(const struct pi_stack_sum *sum)
{
	return (uint64_t)sum->process << 32 | (sum->stack & PI_CLASS_MASK);
}

static int compare_sums(const void *left, const void *right)
{
	const struct pi_stack_sum *a = left, *b = right;

	if (stratum(a) != stratum(b))
		return stratum(a) < stratum(b) ? -1 : 1;
	return (a->stack > b->stack) - (a->stack < b->stack);
}

/* Systematic sampling. The light stacks lie end to end, in the order of their hashes, and the one
 * under the middle of each stretch of `threshold` gets the whole stretch. */
static size_t thin_stratum(struct pi_stack_sum *out, const struct pi_stack_sum *sums, size_t count,
			   uint64_t threshold)
{
	uint64_t light = 0, passed = 0, given = 0;
	size_t kept = 0;

	for (size_t i = 0; i < count; i++)
		light += sums[i].weight < threshold ? sums[i].weight : 0;
	for (size_t i = 0; i < count; i++) {
		struct pi_stack_sum sum = sums[i];
		if (sum.weight < threshold) {
			passed += sum.weight;
			sum.weight = 0;
			for (uint64_t stretch; (stretch = PI_MIN(threshold, light - given)) > 0 &&
					       given + stretch / 2 < passed;
			     given += stretch)
				sum.weight += stretch;
		}
		if (sum.weight > 0)
			out[kept++] = sum;
	}
	return kept;
}

uint64_t pi_thin_stacks(struct pi_stack_sum *sums, size_t *count, size_t limit)
{
	if (*count <= limit)
		return 0;

	uint64_t threshold = find_threshold(sums, *count, limit);
	size_t kept = 0;
	qsort(sums, *count, sizeof(*sums), compare_sums);
	for (size_t first = 0, end = 0; first < *count; first = end) {
		while (end < *count && stratum(&sums[end]) == stratum(&sums[first]))
			end++;
		kept += thin_stratum(sums + kept, sums + first, end - first, threshold);
	}
	*count = kept;
	return threshold;
}
