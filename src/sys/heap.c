#include "sys/heap.h"

#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/huge_pages.h"
#include "base/util.h"

#define HUGE_PAGE ((uintptr_t)2 << 20)
#define HUGE_HEAP (24 << 20)
#define USUAL_PAD (128 << 10)

void pi_heap_use_huge_pages(void)
{
	/* A command that needs little stays below this, and never pays for clearing a huge page. */
	uintptr_t start = PI_ALIGN_UP((uintptr_t)sbrk(0) + HUGE_PAGE / 2, HUGE_PAGE);

	mallopt(M_MMAP_THRESHOLD, PI_LEAST_FOR_HUGE_PAGES);
	mallopt(M_TRIM_THRESHOLD, 2 * HUGE_HEAP);
	mallopt(M_TOP_PAD, HUGE_HEAP);

	void *volatile grows_heap = malloc(HUGE_PAGE);
	free(grows_heap);
	mallopt(M_TOP_PAD, USUAL_PAD);
	if ((uintptr_t)sbrk(0) > start)
		madvise((void *)start, (uintptr_t)sbrk(0) - start, MADV_HUGEPAGE);
}

void pi_heap_end_huge_pages(void)
{
	prctl(PR_SET_THP_DISABLE, 1L, 0L, 0L, 0L);
}
