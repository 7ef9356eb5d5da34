/* pmc_x86_64.h: the rdpmc instruction. */
#ifndef PI_SYS_PERF_PMC_X86_64_H
#define PI_SYS_PERF_PMC_X86_64_H

#include <stdbool.h>
#include <stdint.h>

/* Mapping an event is all that it takes. */
#define PI_PMC_CONFIG1 0

/* Intel's top-down metrics are shares packed into one register, and the kernel resets their
 * slots. */
static inline bool pi_pmc_is_plain(uint32_t counter)
{
	const uint32_t metrics = 1U << 29, slots = 1U << 30 | 3;

	return counter != metrics && counter != slots;
}

static inline uint64_t pi_pmc_read(uint32_t counter)
{
	uint32_t low, high;

	__asm__ volatile("rdpmc" : "=a"(low), "=d"(high) : "c"(counter) : "memory");
	return (uint64_t)high << 32 | low;
}

#endif
