/* Spends its time in a signal handler: main > interrupted > ... > handler. */
#include <signal.h>

#include "work.h"

FRAME void handler(int number)
{
	(void)number;
	/* Partly in the kernel, whose samples see one stack only. */
	for (double start = cpu_ms(); cpu_ms() - start < 400;)
		compute(300);
}

FRAME void interrupted(int flags)
{
	struct sigaction action = { .sa_handler = handler, .sa_flags = flags };
	CHECK(sigaction(SIGUSR1, &action, NULL) == 0);
	CHECK(raise(SIGUSR1) == 0);
}

static void on_own_stack(void)
{
	interrupted(0);
}

static void on_alternate_stack(void)
{
	static char memory[64 << 10];
	CHECK(sigaltstack(&(stack_t){ .ss_sp = memory, .ss_size = sizeof(memory) }, NULL) == 0);
	interrupted(SA_ONSTACK);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "own-stack", on_own_stack },
		{ "sigaltstack", on_alternate_stack },
		{ 0 },
	};
	return run_scenario(scenarios, argc, argv);
}
