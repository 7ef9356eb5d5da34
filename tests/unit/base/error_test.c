#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/error.h"

static void context_goes_in_front_of_the_cause(void **state)
{
	struct pi_err err;

	errno = ENOENT;
	int rc = pi_fail(&err, errno, "open %s: %m", "a.data");
	assert_int_equal(pi_wrap(&err, rc, "step %d", 2), -ENOENT);
	assert_string_equal(err.msg, "step 2: open a.data: No such file or directory");
}

static void a_failure_without_a_code_still_fails(void **state)
{
	struct pi_err err;

	assert_int_equal(pi_fail(&err, 0, "short write"), -EIO);
}

static void a_long_message_is_cut(void **state)
{
	struct pi_err err;

	pi_err_set(&err, "%*s", (int)sizeof(err.msg) * 2, "");
	pi_err_prefix(&err, "context");
	assert_int_equal(strlen(err.msg), sizeof(err.msg) - 1);
	assert_memory_equal(err.msg, "context: ", 9);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(context_goes_in_front_of_the_cause),
		cmocka_unit_test(a_failure_without_a_code_still_fails),
		cmocka_unit_test(a_long_message_is_cut),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
