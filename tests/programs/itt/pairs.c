/* pairs COUNT [RATE]: times begins and ends, at most RATE a second. A RATE of -1 times the floor.
 */
#include <ittnotify.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/clock.h"
#include "base/ticks.h"

#define BATCH 1000

static _Thread_local volatile uint64_t ring[8192];
static _Thread_local unsigned at;

/* The least that any collector does: a stamp and a word into memory that nobody reads. */
static __attribute__((noinline)) void floor_step(uint64_t what)
{
	ring[at] = pi_ticks();
	ring[at + 1] = what;
	at = (at + 2) % 8192;
}

int main(int argc, char **argv)
{
	__itt_domain *domain = __itt_domain_create("pairs");
	__itt_string_handle *name = __itt_string_handle_create("pair");
	long count = atol(argv[1]), rate = argc > 2 ? atol(argv[2]) : 0;

	__itt_thread_set_name("pairs");

	uint64_t start = pi_clock_ns(CLOCK_MONOTONIC),
		 cpu_ns = pi_clock_ns(CLOCK_THREAD_CPUTIME_ID);
	for (long done = 0; done < count; done += BATCH) {
		for (int i = 0; i < BATCH && rate < 0; i++) {
			floor_step(1);
			floor_step(2);
		}
		for (int i = 0; i < BATCH && rate >= 0; i++) {
			__itt_task_begin(domain, __itt_null, __itt_null, name);
			__itt_task_end(domain);
		}
		while (rate > 0 &&
		       pi_clock_ns(CLOCK_MONOTONIC) - start < (done + BATCH) * PI_SECOND / rate)
			continue;
	}
	printf("%.2f ns a pair, %.0f pairs a second\n",
	       (double)(pi_clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns) / (double)count,
	       (double)count * 1e9 / (double)(pi_clock_ns(CLOCK_MONOTONIC) - start));
	return 0;
}
