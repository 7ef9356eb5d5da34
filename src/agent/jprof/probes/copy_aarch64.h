/* copy_aarch64.h: a store that bypasses the caches. */
#ifndef PI_AGENT_JPROF_PROBES_COPY_AARCH64_H
#define PI_AGENT_JPROF_PROBES_COPY_AARCH64_H

#include <stdint.h>

static inline void pi_store_uncached(uint64_t *to, const uint64_t from[2])
{
	__asm__ volatile("stnp %1, %2, [%0]" : : "r"(to), "r"(from[0]), "r"(from[1]) : "memory");
}

static inline void pi_finish_uncached(void)
{
	__asm__ volatile("dmb ishst" ::: "memory");
}

#endif
