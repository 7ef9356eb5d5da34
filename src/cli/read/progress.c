#include "cli/read/progress.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/util.h"

#define QUIET_NS (500 * PI_MS)
#define PERIOD_NS (100 * PI_MS)
#define CLEAR_LINE "\r\033[K"

static bool can_show(void)
{
	const char *terminal = getenv("TERM");

	return terminal && strcmp(terminal, "dumb") != 0 && isatty(STDERR_FILENO) &&
	       tcgetpgrp(STDERR_FILENO) == getpgrp();
}

void pi_show_progress(uint64_t done, uint64_t size)
{
	static uint64_t due_ns;
	static bool shown;
	uint64_t now = pi_now();

	if (size == 0) {
		if (shown)
			dprintf(STDERR_FILENO, CLEAR_LINE);
		shown = false;
		due_ns = 0;
		return;
	}
	if (due_ns == 0)
		due_ns = now + QUIET_NS;
	if (now < due_ns)
		return;
	due_ns = now + PERIOD_NS;

	if (!can_show())
		return;
	dprintf(STDERR_FILENO, CLEAR_LINE "Reading: %d%% of %.1f MB",
		(int)(100 * PI_MIN(done, size) / size), (double)size / 1e6);
	shown = true;
}
