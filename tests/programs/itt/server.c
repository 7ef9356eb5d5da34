/* Serves requests, of which 1 in 100 takes a slow path that runs and waits. It is a small part of
 * all. */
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

KEEP void slow_wait(void)
{
	usleep(150000);
	sink++;
}

KEEP void between_requests(void)
{
	spin(300);
}

int main(void)
{
	__itt_domain *domain = __itt_domain_create("server");
	__itt_string_handle *request = __itt_string_handle_create("request");
	__itt_string_handle *lookup = __itt_string_handle_create("lookup");

	for (int i = 0; i < 400; i++) {
		__itt_task_begin(domain, __itt_null, __itt_null, request);
		if (i % 100 == 50) {
			slow_path();
			__itt_task_begin(domain, __itt_null, __itt_null, lookup);
			slow_wait();
			__itt_task_end(domain);
		} else {
			usual_path();
		}
		__itt_task_end(domain);
		between_requests();
	}
	return 0;
}
