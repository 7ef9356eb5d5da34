/* Records only `during`, with its arguments as the options. */
#include <pinspect.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>

static void work(void)
{
	for (clock_t end = clock() + CLOCKS_PER_SEC * 3 / 10; clock() < end;)
		for (volatile int i = 0; i < 100000; i++)
			;
}

__attribute__((noipa)) static int outside(void)
{
	work();
	return 0;
}

__attribute__((noipa)) static int during(void)
{
	work();
	return 0;
}

int main(int argc __attribute__((unused)), char **argv)
{
	outside();
	if (pinspect_start((const char *const *)argv + 1) < 0) {
		puts(pinspect_error());
		return 1;
	}
	if (pinspect_start(NULL) < 0)
		puts(pinspect_error());
	during();
	if (pinspect_stop() < 0)
		puts(pinspect_error());
	outside();
	printf("children left: %d\n", wait(NULL) > 0);
	return 0;
}
