#include "sys/pagemap.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/util.h"

#define IS_PRESENT (UINT64_C(1) << 63)
#define IS_OF_FILE (UINT64_C(1) << 61)
#define MOST_WINDOWS 512

bool pi_pagemap_open(struct pi_pagemap *pages, pid_t pid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/pagemap", pid);
	pages->page_size = (uint64_t)getpagesize();
	pages->window = UINT64_MAX;
	return (pages->fd = open(path, O_RDONLY | O_CLOEXEC)) >= 0;
}

static uint64_t entry_of(struct pi_pagemap *pages, uint64_t page)
{
	uint64_t window = page / PI_PAGEMAP_WINDOW;

	if (window != pages->window &&
	    pread(pages->fd, pages->entries, sizeof(pages->entries),
		  (off_t)(window * sizeof(pages->entries))) != sizeof(pages->entries))
		memset(pages->entries, 0, sizeof(pages->entries));
	pages->window = window;
	return pages->entries[page % PI_PAGEMAP_WINDOW];
}

static uint64_t count(struct pi_pagemap *pages, uint64_t start, uint64_t end, uint64_t mask)
{
	uint64_t size = pages->page_size, window_size = PI_PAGEMAP_WINDOW * size;
	/* An odd step does not keep in step with regions of a power of two. */
	uint64_t step = start < end ? ((end - start) / window_size / MOST_WINDOWS) | 1 : 1;
	uint64_t seen = 0, found = 0;

	for (uint64_t at = start; at < end;) {
		uint64_t next = PI_MIN((at / size + 1) * size, end);

		seen += next - at;
		found += (entry_of(pages, at / size) & mask) == IS_PRESENT ? next - at : 0;
		at = next % window_size ? next : next + (step - 1) * window_size;
	}
	return seen ? (uint64_t)((double)found * (double)(end - start) / (double)seen) : 0;
}

uint64_t pi_pagemap_resident(struct pi_pagemap *pages, uint64_t start, uint64_t end)
{
	return count(pages, start, end, IS_PRESENT | IS_OF_FILE);
}

uint64_t pi_pagemap_present(struct pi_pagemap *pages, uint64_t start, uint64_t end)
{
	return count(pages, start, end, IS_PRESENT);
}
