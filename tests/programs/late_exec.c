/* A second thread calls exec. Prints the milliseconds of the rest after that, and of all CPU time.
 */
#include <pthread.h>
#include <unistd.h>

#include "work.h"

static double ms_of(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static void *replace_program(void *path)
{
	usleep(100000);
	CHECK(execl(path, path, "after", NULL) == 0);
	return NULL;
}

FRAME double rest_after(void)
{
	double start = ms_of(CLOCK_MONOTONIC);

	usleep(400000);
	return ms_of(CLOCK_MONOTONIC) - start;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc > 1) {
		double rested = rest_after();
		printf("%.0f %.0f\n", rested, ms_of(CLOCK_PROCESS_CPUTIME_ID));
		return 0;
	}
	/* So that the books under this id go backwards. */
	burn(30);
	CHECK(pthread_create(&thread, NULL, replace_program, argv[0]) == 0);
	pause();
}
