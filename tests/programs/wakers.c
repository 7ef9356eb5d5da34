/* The first thread waits 900 ms for each of two others, in turns. */
#include <pthread.h>
#include <semaphore.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "work.h"

#define TURNS 15

static int ends[2];
static sem_t signalled;

FRAME void rest(void)
{
	usleep(60000);
	KEEP_FRAME();
}

static void *write_byte(void *unused)
{
	prctl(PR_SET_NAME, "writer");
	rest();
	CHECK(write(ends[1], "", 1) == 1);
	return unused;
}

static void *signal_once(void *unused)
{
	prctl(PR_SET_NAME, "signaller");
	rest();
	sem_post(&signalled);
	return unused;
}

FRAME void await_byte(void)
{
	CHECK(read(ends[0], &(char){ 0 }, 1) == 1);
}

FRAME void await_signal(void)
{
	CHECK(sem_wait(&signalled) == 0);
}

int main(void)
{
	CHECK(pipe(ends) == 0 && sem_init(&signalled, 0, 0) == 0);
	for (int i = 0; i < 2 * TURNS; i++) {
		pthread_t other;

		CHECK(pthread_create(&other, NULL, i % 2 ? signal_once : write_byte, NULL) == 0);
		(i % 2 ? await_signal : await_byte)();
		pthread_join(other, NULL);
	}
	return 0;
}
