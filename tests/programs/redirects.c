/* Calls dup2() onto the lowest free descriptor again and again, while threads start. */
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <unistd.h>

#include "work.h"

static atomic_bool done;

static void *brief(void *unused)
{
	burn(0.3);
	return unused;
}

static void *start_threads(void *unused)
{
	for (int i = 0; i < 200; i++) {
		pthread_t thread;
		CHECK(pthread_create(&thread, NULL, brief, NULL) == 0);
		CHECK(pthread_join(thread, NULL) == 0);
	}
	done = true;
	return unused;
}

int main(void)
{
	int file = open("/dev/null", O_RDONLY), lowest = dup(file);
	pthread_t thread;
	CHECK(close(lowest) == 0 && pthread_create(&thread, NULL, start_threads, NULL) == 0);
	while (!done) {
		CHECK(dup2(file, lowest) == lowest);
		compute(2000);
		CHECK(close(lowest) == 0);
		usleep(10);
	}
	CHECK(pthread_join(thread, NULL) == 0);
	return 0;
}
