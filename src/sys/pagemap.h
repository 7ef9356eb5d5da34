/* pagemap.h: which of a process's anonymous pages are resident. Unlike smaps, it keeps the process
 * from changing its mappings only for microseconds at a time. */
#ifndef PI_SYS_PAGEMAP_H
#define PI_SYS_PAGEMAP_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define PI_PAGEMAP_WINDOW 512

struct pi_pagemap {
	int fd;
	uint64_t page_size;
	uint64_t window; /* the number of the one that was last read */
	uint64_t entries[PI_PAGEMAP_WINDOW];
};

/* The caller closes `fd`. */
bool pi_pagemap_open(struct pi_pagemap *pages, pid_t pid);

/* Bytes. A range of more than a gigabyte is estimated from evenly spread parts. */
uint64_t pi_pagemap_resident(struct pi_pagemap *pages, uint64_t start, uint64_t end);

/* The same with the pages of files and shared memory. */
uint64_t pi_pagemap_present(struct pi_pagemap *pages, uint64_t start, uint64_t end);

#endif
