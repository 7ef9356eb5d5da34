#include "replay_checks.h"

int main(void)
{
	const struct CMUnitTest tests[] = { REPLAY("aarch64-jdk17") };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
