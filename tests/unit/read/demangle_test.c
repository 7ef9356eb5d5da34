#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "unwind/symbols/demangle.h"

static void assert_demangles(const char *symbol, const char *expected)
{
	char name[256];

	assert_true(pi_demangle(symbol, name, sizeof(name)));
	assert_string_equal(name, expected);
}

static void cpp_names_lose_parameters_and_clone_suffixes(void **state)
{
	assert_demangles("_ZNK2ns5Shape4areaEid", "ns::Shape::area");
	assert_demangles("_Z3maxIiET_S0_S0_", "max<int>");
	assert_demangles("_ZN1AclEv.isra.0.cold", "A::operator()");
	assert_demangles("_Znwm@plt", "operator new@plt");
}

static void rust_names_lose_their_hash(void **state)
{
	assert_demangles("_ZN4core3ptr13drop_in_place17h0123456789abcdefE",
			 "core::ptr::drop_in_place");
	assert_demangles("_ZN3app9$LT$T$GT$3run17h0123456789abcdefE.llvm.42", "app::<T>::run");
	assert_demangles("_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar");
}

static void other_names_are_left_alone(void **state)
{
	char name[256];

	assert_false(pi_demangle("", name, sizeof(name)));
	assert_false(pi_demangle("main", name, sizeof(name)));
	assert_false(pi_demangle("_Zebra", name, sizeof(name)));
	assert_false(pi_demangle("_Run", name, sizeof(name)));
}

/* Each template argument names the one before it twice. */
static void a_name_that_expands_without_end_is_given_up(void **state)
{
	char symbol[512] = "_Z1fI1AIiiE", name[4096];

	for (const char *digit = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++)
		sprintf(symbol + strlen(symbol), "S0_IS%c_S%c_E", *digit, *digit);
	strcat(symbol, "Evv");
	assert_false(pi_demangle(symbol, name, sizeof(name)));
	assert_memory_equal(name, "f<A<int, int>, A<A<int", 22);
}

/* It declares 62 to the 9th lifetimes, in a part that is not printed. */
static void a_name_that_takes_without_end_is_given_up(void **state)
{
	char name[256];

	assert_false(pi_demangle("_RC1aIC1cFGzzzzzzzzz_EuE", name, sizeof(name)));
	assert_demangles("_Z4nextv", "next");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cpp_names_lose_parameters_and_clone_suffixes),
		cmocka_unit_test(rust_names_lose_their_hash),
		cmocka_unit_test(other_names_are_left_alone),
		cmocka_unit_test(a_name_that_expands_without_end_is_given_up),
		cmocka_unit_test(a_name_that_takes_without_end_is_given_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
