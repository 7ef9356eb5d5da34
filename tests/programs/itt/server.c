/*
 * Serves requests, of which 1 in 100 takes a slow path that runs and waits. It is a small part of
 * all. Those come last and outwait the others, so they are the slowest however busy the machine is.
 */
#include <ittnotify.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, noclone))

static volatile unsigned long sink;

static inline __attribute__((always_inline)) void spin(long microseconds)
{
	struct timespec start, now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
	do {
		for (int i = 0; i < 20000; i++)
			sink += i;
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	} while ((now.tv_sec - start.tv_sec) * 1000000 + (now.tv_nsec - start.tv_nsec) / 1000 <
		 microseconds);
}

KEEP void usual_path(void)
{
	spin(1500);
}

KEEP void slow_path(void)
{
	spin(60000);
}

KEEP void slow_wait(long microseconds)
{
	usleep(microseconds > 150000 ? microseconds : 150000);
	sink++;
}

KEEP void between_requests(long microseconds)
{
	spin(microseconds);
}

static long now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int main(void)
{
	__itt_domain *domain = __itt_domain_create("server");
	__itt_string_handle *request = __itt_string_handle_create("request");
	__itt_string_handle *lookup = __itt_string_handle_create("lookup");
	long longest = 0;

	for (int i = 0; i < 396; i++) {
		long start = now_us();
		__itt_task_begin(domain, __itt_null, __itt_null, request);
		usual_path();
		__itt_task_end(domain);
		long took = now_us() - start;
		longest = took > longest ? took : longest;
		between_requests(300);
	}
	for (int i = 0; i < 4; i++) {
		__itt_task_begin(domain, __itt_null, __itt_null, request);
		slow_path();
		__itt_task_begin(domain, __itt_null, __itt_null, lookup);
		slow_wait(longest);
		__itt_task_end(domain);
		__itt_task_end(domain);
		between_requests(10000);
	}
	return 0;
}
