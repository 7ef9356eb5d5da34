#include "base/ticks.h"

#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "base/util.h"

#define BASELINE_NS (2 * PI_MS)
#define TRIES 16

struct moment {
	uint64_t ticks, ns;
};

bool pi_ticks_are_trusted(void)
{
	char name[32] = "";
	PI_CLEANUP(pi_close)
	int fd = open("/sys/devices/system/clocksource/clocksource0/current_clocksource",
		      O_RDONLY | O_CLOEXEC);

	return fd >= 0 && read(fd, name, sizeof(name) - 1) > 0 &&
	       strcmp(name, PI_TICKS_CLOCKSOURCE "\n") == 0;
}

/* Both clocks at once, from the try that was interrupted least. */
static struct moment read_both(void)
{
	struct moment best = { 0 };
	uint64_t shortest = UINT64_MAX;

	for (int i = 0; i < TRIES; i++) {
		uint64_t before = pi_ticks(), ns = pi_now(), span = pi_ticks() - before;
		if (span < shortest) {
			shortest = span;
			best = (struct moment){ before + span / 2, ns };
		}
	}
	return best;
}

uint64_t pi_ticks_measure_scale(void)
{
	if (!pi_ticks_are_trusted())
		return 0;

	struct moment first = read_both();
	struct timespec until = pi_deadline(first.ns + BASELINE_NS);
	while (pi_now() < first.ns + BASELINE_NS)
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);

	struct moment last = read_both();
	if (last.ticks <= first.ticks)
		return 0;
	return (uint64_t)(((unsigned __int128)(last.ns - first.ns) << PI_TICK_SCALE_SHIFT) /
			  (last.ticks - first.ticks));
}
