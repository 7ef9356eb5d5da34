/*
 * hook_cost COUNT [writer|spinner]: prints the CPU time of a hook in nanoseconds, perhaps beside a
 * second thread that writes hooks or only reads the clock. With -DLTTNG the hook is LTTng-UST's.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifdef LTTNG
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "lttng_hook.h"
#define HOOK(i) lttng_ust_tracepoint(bench, hook, 1, i)
#else
#include <perfutil.h>
#define HOOK(i) (failures += TraceHook(200, 1, i) != PERFUTIL_SUCCESS)
#endif

static double now_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static __attribute__((noinline)) int write_hooks(int count)
{
	int failures = 0;

	for (int i = 0; i < count; i++)
		HOOK(i);
	return failures;
}

static void *keep_busy(void *kind)
{
	for (int writes = strcmp(kind, "writer") == 0;;) {
		if (writes)
			write_hooks(1000);
		else
			now_ns(CLOCK_MONOTONIC);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	int count = atoi(argv[1]);
	pthread_t second;

	if (argc > 2)
		pthread_create(&second, NULL, keep_busy, argv[2]);
	write_hooks(count / 10);

	double start = now_ns(CLOCK_THREAD_CPUTIME_ID);
	int failures = write_hooks(count);
	printf("%f %d\n", (now_ns(CLOCK_THREAD_CPUTIME_ID) - start) / count, failures);
	fflush(stdout);
	_Exit(0);
}
