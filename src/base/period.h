/* period.h: a stretch of clock time, as people type it after --since and --until. */
#ifndef PI_BASE_PERIOD_H
#define PI_BASE_PERIOD_H

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/util.h"

/* Zeroed, it is all time. */
struct pi_period {
	const char *since, *until;   /* as typed, or NULL */
	uint64_t since_ns, until_ns; /* since 1970; `until_ns` is excluded, and 0 means no end */
};

/* Sets the times from the texts. Each is a date with or without a time and a zone (ISO 8601), a
 * time of day, "10m" or "10m ago", "now", "today", "yesterday", or seconds since 1970. Without a
 * zone it is local time. */
PI_MUST_CHECK int pi_period_resolve(struct pi_period *period, uint64_t now_ns, struct pi_err *err);

static inline bool pi_period_is_set(const struct pi_period *period)
{
	return period->since || period->until;
}

struct pi_clock_text {
	char text[32];
};

/* "2026-03-14 15:09:26 UTC", which can be typed back. */
struct pi_clock_text pi_clock_text(uint64_t realtime_ns);

#endif
