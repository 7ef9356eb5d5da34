/* ticks_aarch64.h: the virtual count of the generic timer. */
#ifndef PI_BASE_TICKS_AARCH64_H
#define PI_BASE_TICKS_AARCH64_H

#include <stdint.h>

#define PI_TICKS_CLOCKSOURCE "arch_sys_counter"

static inline uint64_t pi_ticks(void)
{
	uint64_t ticks;

	__asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
	return ticks;
}

/* Reads the counter only after earlier loads have completed. */
static inline uint64_t pi_ticks_in_order(void)
{
	__asm__ volatile("dsb ishld; isb" ::: "memory");
	return pi_ticks();
}

#endif
