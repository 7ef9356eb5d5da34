#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/cursor.h"

static void numbers_are_little_endian_or_leb128(void **state)
{
	struct pi_cursor cursor =
		pi_cursor("\x01\x02\x7f\xe5\x8e\x26\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01", 16);

	assert_int_equal(pi_cursor_fixed(&cursor, 2), 0x201);
	assert_int_equal(pi_cursor_varint(&cursor), 127);
	assert_int_equal(pi_cursor_varint(&cursor), 624485);
	assert_int_equal(pi_cursor_varint(&cursor), UINT64_MAX);
	assert_int_equal(cursor.left, 0);
	assert_false(cursor.failed);
}

static void a_read_past_the_end_fails_for_good(void **state)
{
	struct pi_cursor cursor = pi_cursor("abc", 3);

	assert_null(pi_cursor_take(&cursor, UINT64_MAX));
	assert_int_equal(pi_cursor_u8(&cursor), 0);
	assert_true(cursor.failed);
}

static void an_unfinished_or_endless_varint_fails(void **state)
{
	uint8_t bytes[12];

	memset(bytes, 0x80, sizeof(bytes));
	for (size_t size = 0; size <= sizeof(bytes); size++) {
		struct pi_cursor cursor = pi_cursor(bytes, size);
		assert_int_equal(pi_cursor_varint(&cursor), 0);
		assert_true(cursor.failed);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(numbers_are_little_endian_or_leb128),
		cmocka_unit_test(a_read_past_the_end_fails_for_good),
		cmocka_unit_test(an_unfinished_or_endless_varint_fails),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
