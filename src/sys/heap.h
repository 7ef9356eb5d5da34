/* heap.h: how this process gets memory from the kernel. */
#ifndef PI_SYS_HEAP_H
#define PI_SYS_HEAP_H

/* Puts the first megabytes of the heap in huge pages, where the kernel has them. The recorder and
 * the readers hop through tables, and lose much of their time to page faults and the TLB. */
void pi_heap_use_huge_pages(void);

#endif
