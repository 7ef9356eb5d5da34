/* copy_x86_64.h: a store that bypasses the caches. */
#ifndef PI_AGENT_JPROF_PROBES_COPY_X86_64_H
#define PI_AGENT_JPROF_PROBES_COPY_X86_64_H

#include <stdint.h>

static inline void pi_store_uncached(uint64_t *to, const uint64_t from[2])
{
	__asm__ volatile("movnti %2, %0\n\tmovnti %3, %1"
			 : "=m"(to[0]), "=m"(to[1])
			 : "r"(from[0]), "r"(from[1]));
}

/* Such stores are not ordered with the release of a lock. */
static inline void pi_finish_uncached(void)
{
	__asm__ volatile("sfence" ::: "memory");
}

#endif
