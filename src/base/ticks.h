/* ticks.h: pi_ticks(), the CPU's own counter, which costs a third of what pi_now() does. */
#ifndef PI_BASE_TICKS_H
#define PI_BASE_TICKS_H

#include <stdbool.h>

#if defined(__x86_64__)
#include "base/ticks_x86_64.h"
#else
#include "base/ticks_aarch64.h"
#endif

#define PI_TICK_SCALE_SHIFT 32

/* Whether the kernel keeps time by this counter. */
bool pi_ticks_are_trusted(void);

/* Nanoseconds a tick, shifted left by PI_TICK_SCALE_SHIFT; good to some parts in 100,000. It is 0
 * unless the kernel keeps time by this counter too, since otherwise it may differ between CPUs.
 * Sleeps for 2 ms. */
uint64_t pi_ticks_measure_scale(void);

#endif
