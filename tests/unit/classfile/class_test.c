#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "classfile/class.h"

static int parse_one_constant(uint8_t tag, uint8_t count)
{
	const uint8_t bytes[11] = { 0, count, tag };
	struct pi_class class;
	struct pi_err err;
	int rc = pi_class_parse_constants(&class, bytes, sizeof(bytes), &err);

	pi_class_clear(&class);
	return rc;
}

/* Or else the first constant that probes add would be taken for its second half. */
static void a_wide_constant_needs_both_its_places(void **state)
{
	assert_int_equal(parse_one_constant(PI_CONSTANT_LONG, 3), 0);
	assert_int_equal(parse_one_constant(PI_CONSTANT_LONG, 2), -EBADMSG);
	assert_int_equal(parse_one_constant(PI_CONSTANT_DOUBLE, 2), -EBADMSG);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_wide_constant_needs_both_its_places),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
