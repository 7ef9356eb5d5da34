/* The first thread waits 900 ms for each of two others, in turns. Prints how many
 * milliseconds each of those waits took, and their rests, which is more on a busy machine. */
#include <pthread.h>
#include <semaphore.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "work.h"

#define TURNS 15

static int ends[2];
static sem_t signalled;
static double waited_ms[2], rested_ms;

FRAME void rest(void)
{
	rested_ms -= wall_ms();
	usleep(60000);
	rested_ms += wall_ms();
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
		waited_ms[i % 2] -= wall_ms();
		(i % 2 ? await_signal : await_byte)();
		waited_ms[i % 2] += wall_ms();
		pthread_join(other, NULL);
	}
	printf("%.0f %.0f %.0f\n", waited_ms[0], waited_ms[1], rested_ms);
	return 0;
}
