#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "format/names.h"

static void equal_things_get_equal_ids(void **state)
{
	struct pi_names *names = pi_names_new();
	uint32_t name = pi_names_add_string(names, "runner", 3);
	uint32_t function = pi_names_add_function(names, (struct pi_function){ .name = name });
	struct pi_frame frame = { .function = function, .position = 7 };

	assert_int_equal(name, 1);
	assert_int_equal(pi_names_add_string(names, "run", 3), name);
	assert_int_not_equal(pi_names_add_string(names, "runner", 6), name);
	assert_int_equal(pi_names_add_function(names, (struct pi_function){ .name = name }),
			 function);
	assert_int_equal(pi_names_add_frame(names, frame), 1);
	assert_int_equal(pi_names_add_frame(names, frame), 1);
	frame.osr = true;
	assert_int_equal(pi_names_add_frame(names, frame), 2);
	pi_names_free(names);
}

static void id_0_is_blank(void **state)
{
	struct pi_names *names = pi_names_new();

	assert_string_equal(pi_names_string(names, 0), "");
	assert_int_equal(pi_names_module(names, 0)->path, 0);
	assert_int_equal(pi_names_function(names, pi_names_frame(names, 0)->function)->name, 0);
	assert_int_not_equal(pi_names_add_string(names, NULL, 0), 0);
	pi_names_free(names);
}

static void strings_are_repaired_and_never_move(void **state)
{
	struct pi_names *names = pi_names_new();
	const char *first = pi_names_string(names, pi_names_add_string(names, "a\0\xff", 3));
	size_t bytes = pi_names_bytes(names);

	for (uint32_t i = 0; i < 10000; i++)
		assert_int_equal(pi_names_add_string(names, (const char *)&i, sizeof(i)), i + 2);
	assert_string_equal(first, "a\\x00\\xff");
	assert_true(pi_names_bytes(names) > bytes + 10000 * sizeof(uint32_t));
	pi_names_free(names);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(equal_things_get_equal_ids),
		cmocka_unit_test(id_0_is_blank),
		cmocka_unit_test(strings_are_repaired_and_never_move),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
