/* random.h: a fast generator (SplitMix64) for spreading samples. Async-signal-safe. */
#ifndef PI_BASE_RANDOM_H
#define PI_BASE_RANDOM_H

#include <stdint.h>

/* Any value seeds the state. */
static inline uint64_t pi_random(uint64_t *state)
{
	uint64_t x = *state += UINT64_C(0x9E3779B97F4A7C15);

	x = (x ^ x >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
	x = (x ^ x >> 27) * UINT64_C(0x94D049BB133111EB);
	return x ^ x >> 31;
}

/* From 0 up to 1. */
static inline double pi_draw_fraction(uint64_t seed)
{
	return (double)(pi_random(&seed) >> 11) * 0x1p-53;
}

#endif
