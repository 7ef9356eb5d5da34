/*
 * Works and waits by turns beside a busy thread, with the calls that fail with EINTR even under
 * SA_RESTART. Fails if one does.
 */
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/select.h>

#include "work.h"

static atomic_bool done;

FRAME void *keep_busy(void *unused)
{
	while (!done)
		compute(50000);
	return unused;
}

int main(void)
{
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, keep_busy, NULL) == 0);
	int epoll = epoll_create1(0);
	CHECK(epoll >= 0);

	for (int round = 0; round < 200; round++) {
		compute(round * 500);
		CHECK(nanosleep(&(struct timespec){ .tv_nsec = 500000 }, NULL) == 0);
		compute(round * 400);
		CHECK(poll(NULL, 0, 1) == 0);
		compute(round * 300);
		CHECK(select(0, NULL, NULL, NULL, &(struct timeval){ .tv_usec = 500 }) == 0);
		compute(round * 200);
		CHECK(epoll_wait(epoll, &(struct epoll_event){ 0 }, 1, 1) == 0);
	}
	done = 1;
	CHECK(pthread_join(thread, NULL) == 0);
	return 0;
}
