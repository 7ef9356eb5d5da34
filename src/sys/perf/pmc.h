/* pmc.h: reading a hardware counter of the calling thread without a system call. */
#ifndef PI_SYS_PERF_PMC_H
#define PI_SYS_PERF_PMC_H

#include <linux/perf_event.h>
#include <stdbool.h>

#if defined(__x86_64__)
#include "sys/perf/pmc_x86_64.h"
#else
#include "sys/perf/pmc_aarch64.h"
#endif

/* `page` is the event's first. False if the kernel forbids this, or has multiplexed the event. */
static inline bool pi_pmc_count(const volatile struct perf_event_mmap_page *page, uint64_t *count)
{
	uint32_t sequence;

	/* The kernel changes the page only while this thread is interrupted. */
	do {
		sequence = page->lock;
		uint32_t index = page->index;
		if (!page->cap_user_rdpmc || index == 0 || !pi_pmc_is_plain(index - 1) ||
		    page->time_enabled != page->time_running)
			return false;

		unsigned spare_bits = 64 - page->pmc_width;
		int64_t value = (int64_t)(pi_pmc_read(index - 1) << spare_bits) >> spare_bits;
		*count = (uint64_t)page->offset + (uint64_t)value;
	} while (page->lock != sequence);
	return true;
}

#endif
