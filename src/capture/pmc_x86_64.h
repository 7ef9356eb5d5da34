/* pmc_x86_64.h: the rdpmc instruction. */
#ifndef PI_PMC_X86_64_H
#define PI_PMC_X86_64_H

#include <stdint.h>

/* Mapping an event is all that it takes. */
#define PI_PMC_CONFIG1 0

static inline uint64_t pi_pmc_read(uint32_t counter)
{
	uint32_t low, high;

	__asm__ volatile("rdpmc" : "=a"(low), "=d"(high) : "c"(counter) : "memory");
	return (uint64_t)high << 32 | low;
}

#endif
