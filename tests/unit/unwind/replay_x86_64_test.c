#include "replay_checks.h"

int main(void)
{
	const struct CMUnitTest tests[] = { REPLAY("jdk8"), REPLAY("jdk11"), REPLAY("jdk17"),
					    REPLAY("jdk21"), REPLAY("jdk25") };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
