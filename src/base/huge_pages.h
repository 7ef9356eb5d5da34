/* huge_pages.h: spares a large table most of its page faults and misses in the TLB. */
#ifndef PI_BASE_HUGE_PAGES_H
#define PI_BASE_HUGE_PAGES_H

#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#define PI_LEAST_FOR_HUGE_PAGES ((size_t)4 << 20)

/* Takes a block from malloc(). One that large has a mapping of its own, which this must not split.
 */
static inline void pi_advise_huge_pages(void *block, size_t size)
{
	uintptr_t offset = (uintptr_t)block % (uintptr_t)getpagesize();

	if (size >= PI_LEAST_FOR_HUGE_PAGES)
		madvise((char *)block - offset, size + offset, MADV_HUGEPAGE);
}

#endif
