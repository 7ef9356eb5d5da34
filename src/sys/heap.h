/* heap.h: how this process gets memory from the kernel. */
#ifndef PI_SYS_HEAP_H
#define PI_SYS_HEAP_H

/* Puts the first megabytes of the heap in huge pages, where the kernel has them. The readers
 * hop through tables, and lose much of their time to page faults and the TLB. */
void pi_heap_use_huge_pages(void);

/* Ends that. The kernel thread that joins small pages into huge ones has the lowest priority, and
 * locks our address space meanwhile. On a busy CPU, we would wait until perf's rings overflow.
 * Children that are forked afterwards inherit this. */
void pi_heap_end_huge_pages(void);

#endif
