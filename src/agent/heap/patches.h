/* patches.h: puts the wrappers into the tables through which a JVM's libraries call the allocator.
 * One thread at a time calls these. */
#ifndef PI_AGENT_HEAP_PATCHES_H
#define PI_AGENT_HEAP_PATCHES_H

/* Also takes in the libraries that were loaded since the last call. */
void pi_heap_patch(void);

void pi_heap_unpatch(void);

#endif
