#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "read/text/json.h"

static void assert_string_becomes(bool in_html, const char *text, const char *expected)
{
	char written[256];
	struct pi_json json = { .out = fmemopen(written, sizeof(written), "w"),
				.in_html = in_html };

	pi_json_string(&json, NULL, text);
	fclose(json.out);
	assert_string_equal(written, expected);
}

static void strings_are_valid_whatever_their_bytes(void **state)
{
	assert_string_becomes(false, "a\"b\\c <é>", "\"a\\\"b\\\\c <é>\"");
	assert_string_becomes(false, "\n\x1b\x7f\u2028", "\"\\u000a\\u001b\\u007f\\u2028\"");
	assert_string_becomes(false, "\xc0\xa2!\xe2", "\"\\ufffd\\ufffd!\\ufffd\"");
}

static void a_string_cannot_end_its_script_element(void **state)
{
	assert_string_becomes(true, "</script><!--", "\"\\u003c/script>\\u003c!--\"");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(strings_are_valid_whatever_their_bytes),
		cmocka_unit_test(a_string_cannot_end_its_script_element),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
