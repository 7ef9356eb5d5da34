#include "read/fleet/thinning.h"

#include <math.h>

#include "../scratch.h"
#include "base/random.h"
#include "read/fleet/schema.h"

#define STACKS 20000
#define DRAWS 200

static struct pi_stack_sum sums[STACKS];

/* Every third stack is broken, every second is of another process, and every 100th is heavy. */
static void fill(uint64_t seed)
{
	for (uint32_t i = 0; i < STACKS; i++) {
		uint64_t hash = (pi_random(&seed) & ~UINT64_C(32)) | (i % 7 == 0 ? 32 : 0);
		sums[i] = (struct pi_stack_sum){ pi_stack_id(hash, i % 3 == 0 ? 2 : 0, 0),
						 i % 100 == 0 ? 1000 + i : 1 + i % 7, i % 2 };
	}
}

static uint64_t total(size_t count, uint64_t mask, uint64_t bits, uint32_t process)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < count; i++)
		if ((sums[i].stack & mask) == bits && sums[i].process == process)
			sum += sums[i].weight;
	return sum;
}

static void few_stacks_are_left_alone(void **state)
{
	size_t count = STACKS;

	fill(1);
	assert_int_equal(pi_thin_stacks(sums, &count, STACKS), 0);
	assert_int_equal(count, STACKS);
}

static void each_process_and_class_keeps_its_total(void **state)
{
	for (size_t limit = 1; limit < STACKS; limit *= 5) {
		size_t count = STACKS;
		fill(limit);

		uint64_t broken = total(count, 3, 2, 1), whole = total(count, 3, 0, 0);
		assert_true(pi_thin_stacks(sums, &count, limit) > 1);
		assert_in_range(count, 1, limit + 4);
		assert_int_equal(total(count, 3, 2, 1), broken);
		assert_int_equal(total(count, 3, 0, 0), whole);
	}
}

/* The stacks with the bit 32 are the lightest, which a draw by rank would lose. */
static void the_rarest_stacks_keep_their_share(void **state)
{
	double truth = 0, drawn = 0, variance = 0;

	for (uint64_t seed = 0; seed < DRAWS; seed++) {
		size_t count = STACKS;
		fill(seed);

		double before = (double)total(count, 32, 32, 1);
		variance += before * (double)pi_thin_stacks(sums, &count, 2000);
		truth += before;
		drawn += (double)total(count, 32, 32, 1);
	}
	assert_true(fabs(drawn - truth) < 4.5 * sqrt(variance));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(few_stacks_are_left_alone),
		cmocka_unit_test(each_process_and_class_keeps_its_total),
		cmocka_unit_test(the_rarest_stacks_keep_their_share),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
