#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/hash.h"
#include "base/text.h"

typedef size_t converter(char *out, const char *text, size_t length);

static void assert_converts(converter *convert, const char *text, const char *expected)
{
	char out[256];

	out[convert(out, text, strlen(text))] = '\0';
	assert_string_equal(out, expected);
}

static void modified_utf8_is_converted(void **state)
{
	assert_converts(pi_text_repair, "größe 名前 😀", "größe 名前 😀");
	assert_converts(pi_text_repair, "\xed\xa0\xbd\xed\xb8\x80", "😀");
	assert_converts(pi_text_repair, "a\xc0\x80z", "a\\x00z");
}

static void invalid_bytes_are_spelled(void **state)
{
	assert_converts(pi_text_repair, "\xed\xa0\xbd!", "\\xed\\xa0\\xbd!");
	assert_converts(pi_text_repair, "\xc0\xaf", "\\xc0\\xaf");
	assert_converts(pi_text_repair, "\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80");
	assert_converts(pi_text_repair, "cut\xe2\x82", "cut\\xe2\\x82");
}

static void nothing_that_steers_a_terminal_is_left(void **state)
{
	assert_converts(pi_text_escape, "\x1b[2J\r\n\x7f", "\\x1b[2J\\x0d\\x0a\\x7f");
	assert_converts(pi_text_escape, "\xc2\x9b\x9b\u2028é", "\\x9b\\x9b\\u2028é");
}

static void any_bytes_become_valid_within_the_stated_growth(void **state)
{
	static const char bytes[] = "a\n\x80\xa0\xb8\xc0\xc2\xe2\xed\xf0\xff";
	char text[8], out[sizeof(text) * PI_TEXT_GROWTH];

	for (uint64_t round = 0; round < 20000; round++) {
		for (size_t i = 0; i < sizeof(text); i++)
			text[i] = bytes[pi_hash_mix(round << 8, i) % sizeof(bytes)];
		assert_true(pi_text_is_valid(out, pi_text_repair(out, text, sizeof(text))));
		assert_true(pi_text_is_valid(out, pi_text_escape(out, text, sizeof(text))));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(modified_utf8_is_converted),
		cmocka_unit_test(invalid_bytes_are_spelled),
		cmocka_unit_test(nothing_that_steers_a_terminal_is_left),
		cmocka_unit_test(any_bytes_become_valid_within_the_stated_growth),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
