#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/arena.h"
#include "base/hash.h"
#include "base/index.h"
#include "base/map.h"
#include "base/util.h"
#include "base/vector.h"

static void a_map_agrees_with_an_array_through_puts_and_removes(void **state)
{
	uint64_t expected[300] = { 0 };
	struct pi_map map = { 0 };
	size_t left = 0;

	for (uint64_t step = 1; step <= 20000; step++) {
		uint64_t random = pi_hash_mix(step, 1), key = 1 + random % (PI_COUNT(expected) - 1);
		const struct pi_map_slot *slot = pi_map_find(&map, key);
		assert_int_equal(slot ? slot->number : 0, expected[key]);
		if (random >> 63) {
			pi_map_put(&map, key)->number = expected[key] = step;
		} else {
			pi_map_remove(&map, key);
			expected[key] = 0;
		}
	}
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&map, slot)); left++)
		assert_int_equal(slot->number, expected[slot->key]);
	assert_int_equal(left, map.count);
	assert_null(pi_map_put(&map, 0));
	pi_map_clear(&map);
}

static void an_index_gives_exactly_the_ids_of_a_hash(void **state)
{
	struct pi_index index = { 0 };

	for (uint32_t id = 1; id <= 1000; id++)
		assert_true(pi_index_add(&index, id % 100, id));
	for (uint32_t hash = 0; hash <= 100; hash++) {
		struct pi_index_search search = pi_index_search(&index, hash);
		int found = 0;
		for (uint32_t id; (id = pi_index_next(&search)); found++)
			assert_int_equal(id % 100, hash);
		assert_int_equal(found, hash < 100 ? 10 : 0);
	}
	pi_index_clear(&index);
}

static void an_arena_keeps_what_it_gave_while_it_grows(void **state)
{
	struct pi_arena arena = { 0 };
	const char *first = pi_arena_string(&arena, "first and more", 5);

	for (size_t size = 1; size < (4 << 20); size = size * 3 + 1) {
		void *memory = pi_arena_alloc(&arena, size);
		assert_int_equal((uintptr_t)memory % 8, 0);
		memset(memory, 0xff, size);
	}
	assert_string_equal(first, "first");
	assert_null(pi_arena_alloc(&arena, SIZE_MAX));
	pi_arena_clear(&arena);
	assert_int_equal(arena.total, 0);
}

static void a_vector_extends_with_zeros_and_never_shrinks(void **state)
{
	PI_VECTOR(int) vector = { 0 };

	assert_true(pi_vector_push(&vector, 7));
	assert_true(pi_vector_extend(&vector, 100));
	assert_true(pi_vector_extend(&vector, 2));
	assert_int_equal(vector.count, 100);
	assert_int_equal(vector.items[0], 7);
	assert_int_equal(vector.items[99], 0);
	free(vector.items);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_map_agrees_with_an_array_through_puts_and_removes),
		cmocka_unit_test(an_index_gives_exactly_the_ids_of_a_hash),
		cmocka_unit_test(an_arena_keeps_what_it_gave_while_it_grows),
		cmocka_unit_test(a_vector_extends_with_zeros_and_never_shrinks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
