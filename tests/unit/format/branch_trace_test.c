#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/hash.h"
#include "format/branch_trace.h"

#define BLOCKS 40

static void define_blocks(struct pi_branch_codec *codec)
{
	for (uint32_t number = PI_FIRST_BLOCK; number < BLOCKS; number++)
		assert_true(pi_branch_define(codec, number, number % PI_BLOCK_ENDS));
}

/* Mostly one of two successors, and now and then anything. */
static pi_steps make_steps(uint64_t seed, size_t count)
{
	pi_steps steps = { 0 };

	for (uint32_t step = 1; steps.count < count;) {
		uint64_t random = pi_hash_mix(seed, steps.count + 1);
		step = 1 +
		       (random % 16 ? step * 7 + (random >> 8 & 1) : random >> 9) % (BLOCKS - 1);
		assert_true(pi_vector_push(&steps, step));
	}
	return steps;
}

static void any_steps_come_back(void **state)
{
	struct pi_branch_codec writer = { 0 }, reader = { 0 };
	struct pi_branches_record record;
	pi_steps decoded = { 0 };

	define_blocks(&writer);
	define_blocks(&reader);
	for (uint64_t seed = 1; seed <= 200; seed++) {
		pi_steps steps = make_steps(seed, seed * 13);
		assert_true(pi_branch_encode(&writer, &steps, &record));
		assert_true(pi_branch_decode(&reader, &record, &decoded));
		assert_int_equal(decoded.count, steps.count);
		assert_memory_equal(decoded.items, steps.items, steps.count * sizeof(*steps.items));
		free(steps.items);
	}
	free(decoded.items);
	pi_branch_codec_clear(&writer);
	pi_branch_codec_clear(&reader);
}

static void damage_never_gives_an_unknown_block(void **state)
{
	struct pi_branch_codec codec = { 0 };
	struct pi_branches_record record;
	pi_steps steps = make_steps(1, 500), decoded = { 0 };
	unsigned refused = 0;

	define_blocks(&codec);
	assert_false(pi_branch_define(&codec, UINT32_MAX, PI_END_OTHER));
	assert_true(pi_branch_encode(&codec, &steps, &record));
	for (size_t i = 0; i < record.surprises.size * (size_t)8; i++) {
		codec.surprises.items[i / 8] ^= 1 << i % 8;
		refused += !pi_branch_decode(&codec, &record, &decoded);
		for (size_t j = 0; j < decoded.count; j++)
			assert_in_range(decoded.items[j], 1, BLOCKS - 1);
		codec.surprises.items[i / 8] ^= 1 << i % 8;
	}
	assert_true(refused > 0);
	free(steps.items);
	free(decoded.items);
	pi_branch_codec_clear(&codec);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_steps_come_back),
		cmocka_unit_test(damage_never_gives_an_unknown_block),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
