/* own_lock: four threads take turns at a lock that is a token in a pipe, and so uses no futex. */
#include <pthread.h>
#include <unistd.h>

#include "work.h"

static int token[2];

FRAME void ledger_lock_acquire(void)
{
	CHECK(read(token[0], &(char){ 0 }, 1) == 1);
}

static void *post(void *unused)
{
	for (int i = 0; i < 40; i++) {
		ledger_lock_acquire();
		usleep(10000);
		CHECK(write(token[1], "", 1) == 1);
		usleep(1000);
	}
	return unused;
}

int main(void)
{
	pthread_t threads[4];

	CHECK(pipe(token) == 0 && write(token[1], "", 1) == 1);
	for (int i = 0; i < 4; i++)
		CHECK(pthread_create(&threads[i], NULL, post, NULL) == 0);
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
