/* clock.h: the one clock of a recording. Async-signal-safe. */
#ifndef PI_BASE_CLOCK_H
#define PI_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

#define PI_US UINT64_C(1000)
#define PI_MS UINT64_C(1000000)
#define PI_SECOND UINT64_C(1000000000)

static inline uint64_t pi_timespec_ns(struct timespec time)
{
	return (uint64_t)time.tv_sec * PI_SECOND + (uint64_t)time.tv_nsec;
}

static inline struct timespec pi_timespec(uint64_t ns)
{
	return (struct timespec){ (time_t)(ns / PI_SECOND), (long)(ns % PI_SECOND) };
}

/* 0 if the clock cannot be read, as that of a process that has gone. */
static inline uint64_t pi_clock_ns(clockid_t clock)
{
	struct timespec time;

	return clock_gettime(clock, &time) == 0 ? pi_timespec_ns(time) : 0;
}

/* By how much a time namespace puts this process's CLOCK_MONOTONIC ahead of the kernel's own. */
extern uint64_t pi_clock_offset_ns;

/* The offset is found at start-up. Call this after a fork, which may enter a time namespace. */
void pi_clock_find_offset(void);

/* The kernel's CLOCK_MONOTONIC, as in perf_event's records, whichever namespace we are in. */
static inline uint64_t pi_now(void)
{
	return pi_clock_ns(CLOCK_MONOTONIC) - pi_clock_offset_ns;
}

/* A time like that of pi_now(), for a call that waits until then by CLOCK_MONOTONIC. */
static inline struct timespec pi_deadline(uint64_t ns)
{
	return pi_timespec(ns + pi_clock_offset_ns);
}

#endif
