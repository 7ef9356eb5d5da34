#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/quantity.h"

struct example {
	const char *text;
	uint64_t value;
	const char *complaint;
};

static void check(int (*parse)(const char *, uint64_t *, struct pi_err *),
		  const struct example *examples, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct pi_err err = { "" };
		uint64_t value = 0;
		int rc = parse(examples[i].text, &value, &err);
		assert_int_equal(rc < 0, examples[i].complaint != NULL);
		assert_int_equal(value, examples[i].value);
		if (examples[i].complaint)
			assert_non_null(strstr(err.msg, examples[i].complaint));
	}
}

static void durations_are_exact_or_refused(void **state)
{
	static const struct example examples[] = {
		{ "0", 0, NULL },
		{ "7ns", 7, NULL },
		{ " 100 µs ", 100000, NULL },
		{ "1.1MS", 1100000, NULL },
		{ ".5s", 500000000, NULL },
		{ "2Min", 120000000000, NULL },
		{ "1h", 3600000000000, NULL },
		{ "5", 0, "units" },
		{ "5 moons", 0, "units" },
		{ "", 0, "not a duration" },
		{ "-1s", 0, "not a duration" },
		{ "1s 2s", 0, "not a duration" },
		{ "0.5ns", 0, "whole number" },
		{ "9999999h", 0, "too large" },
		{ "18446744073709551617ns", 0, "too large" },
	};

	check(pi_parse_duration, examples, PI_COUNT(examples));
}

static void counts_are_exact_or_refused(void **state)
{
	static const struct example examples[] = {
		{ "12", 12, NULL },	      { "1.5k", 1500, NULL },
		{ "2 m", 2000000, NULL },     { "3G", 3000000000, NULL },
		{ "1.5", 0, "whole number" }, { "1ms", 0, "not a count" },
		{ "k", 0, "not a count" },
	};

	check(pi_parse_count, examples, PI_COUNT(examples));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(durations_are_exact_or_refused),
		cmocka_unit_test(counts_are_exact_or_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
