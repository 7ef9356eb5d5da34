/* ticks_x86_64.h: the time-stamp counter. */
#ifndef PI_BASE_TICKS_X86_64_H
#define PI_BASE_TICKS_X86_64_H

#include <stdint.h>

#define PI_TICKS_CLOCKSOURCE "tsc"

static inline uint64_t pi_ticks(void)
{
	return __builtin_ia32_rdtsc();
}

/* Reads the counter only after earlier loads have completed. */
static inline uint64_t pi_ticks_in_order(void)
{
	__builtin_ia32_lfence();
	return pi_ticks();
}

#endif
