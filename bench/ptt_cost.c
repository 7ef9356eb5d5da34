/* Prints the nanoseconds that each way to read a time takes, as JSON: medians of interleaved
 * batches. */
#include <perfutil.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/ticks.h"
#include "base/util.h"

#define BATCHES 101

#define TIME(calls, expression)                                           \
	({                                                                \
		uint64_t start = pi_clock_ns(CLOCK_MONOTONIC);            \
		for (int i = 0; i < (calls); i++)                         \
			__asm__ volatile("" ::"r"(expression));           \
		(double)(pi_clock_ns(CLOCK_MONOTONIC) - start) / (calls); \
	})

static int ascending(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

int main(void)
{
	static const char *const names[] = { "ticks", "time", "metrics", "clock" };
	static double costs[PI_COUNT(names)][BATCHES];
	uint64_t values[2];

	if (PttInit(2, (const char *[]){ "cpu", "context-switches" }, PERFUTIL_MODE_PERMITTED) !=
	    0) {
		fprintf(stderr, "%s\n", PerfUtilLastError());
		return 1;
	}
	for (int batch = 0; batch < BATCHES; batch++) {
		costs[0][batch] = TIME(20000, pi_ticks());
		costs[1][batch] = TIME(20000, PttGetThreadTime());
		costs[2][batch] = TIME(5000, PttGetThreadMetrics(values));
		costs[3][batch] = TIME(500, pi_clock_ns(CLOCK_THREAD_CPUTIME_ID));
	}
	for (size_t i = 0; i < PI_COUNT(names); i++) {
		qsort(costs[i], BATCHES, sizeof(double), ascending);
		printf("%c\"%s\":%.2f", i ? ',' : '{', names[i], costs[i][BATCHES / 2]);
	}
	puts("}");
}
