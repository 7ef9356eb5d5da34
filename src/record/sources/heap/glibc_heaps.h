/* glibc_heaps.h: finds the memory of glibc's malloc in a running process, and its free blocks. It
 * takes none of malloc's locks, so a list that changes meanwhile is counted in part. */
#ifndef PI_RECORD_SOURCES_HEAP_GLIBC_HEAPS_H
#define PI_RECORD_SOURCES_HEAP_GLIBC_HEAPS_H

#include "sys/mapping.h"
#include "sys/memory.h"
#include "sys/pagemap.h"

/* Set the first two fields in a zeroed struct. The sizes are of resident bytes. */
struct pi_glibc_heaps {
	struct pi_memory *memory;
	struct pi_pagemap *pages;
	uint64_t main_arena;
	uint64_t in_arenas, in_own_mappings, free;
	uint64_t room; /* in the arenas for further free chunks, resident or not */
	unsigned misses;
	bool has_rival; /* a library such as jemalloc is loaded */
};

/* Takes each writable mapping, or the part of one that is nothing else's. */
void pi_glibc_heaps_add(struct pi_glibc_heaps *heaps, const struct pi_mapping_info *mapping);

/* Comes last. Returns false if `free` is only a part. */
bool pi_glibc_heaps_find_free(struct pi_glibc_heaps *heaps);

#endif
