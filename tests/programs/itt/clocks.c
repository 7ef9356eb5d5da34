/* Marks moments by a clock of 19.2 MHz, and prints each one's CLOCK_MONOTONIC. The clock then
 * jumps. */
#include <ittnotify.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define FREQUENCY 19200000ull

static unsigned long long offset = 1ull << 60;

static unsigned long long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000ull + time.tv_nsec;
}

static unsigned long long ticks_at(unsigned long long ns)
{
	return offset + (unsigned long long)((__int128)ns * FREQUENCY / 1000000000);
}

static void read_clock(__itt_clock_info *info, void *unused __attribute__((unused)))
{
	*info = (__itt_clock_info){ FREQUENCY, ticks_at(now()) };
}

int main(void)
{
	__itt_domain *domain = __itt_domain_create("clocks");
	__itt_string_handle *name = __itt_string_handle_create("moment");
	__itt_clock_domain *clock = __itt_clock_domain_create(read_clock, NULL);

	for (int i = 0; i < 6; i++) {
		if (i == 3) {
			offset = 12345;
			__itt_clock_domain_reset();
		}
		/* Some lie before the clock's base. */
		unsigned long long ns = now() - (i % 3 == 0 ? 5000000 : 0), before = now();
		__itt_task_begin(domain, __itt_null, __itt_null, name);
		printf("%llu %llu %llu\n", ns, before, now());
		__itt_marker_ex(domain, clock, ticks_at(ns), __itt_null, name, __itt_scope_track);
		usleep(40000);
		__itt_task_end(domain);
	}
	return 0;
}
