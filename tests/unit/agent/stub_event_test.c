#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "agent/jprof/stub_event.h"

static void a_stub_without_an_end_is_not_finished(void **state)
{
	assert_true(pi_stub_is_finished(0x7f310b9b7b20, 11864));
	assert_false(pi_stub_is_finished(0x7f310b9b7b20, -0x0b9b7b20));
	assert_false(pi_stub_is_finished(0x7f31db9b7b20, 0x246484e0));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_stub_without_an_end_is_not_finished),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
