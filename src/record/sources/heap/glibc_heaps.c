#include "record/sources/heap/glibc_heaps.h"

#include <stddef.h>

#include "base/util.h"

#define HEAP_SIZE ((uint64_t)64 << 20) /* of an arena other than the main one */
#define CHUNK_FLAGS 7
#define IS_MMAPPED 2
#define BINS 127

/* These bound the time of a reading to about 0.1 s. */
#define MOST_MISSES 65536
#define MISSES_A_MAPPING 16384
#define MOST_CHUNKS 100000
#define MOST_ARENAS 4096

/* A smaller free chunk shares its pages with others. */
#define LARGE_CHUNK (16 << 10)

struct chunk {
	uint64_t previous_size, size, forward, back;
};

struct heap_info {
	uint64_t arena, previous, size, writable_size;
};

/* struct malloc_state, from glibc 2.27 on. */
struct arena {
	uint32_t mutex, flags, has_fast_chunks;
	uint64_t fast_bins[10], top, last_remainder;
	struct {
		uint64_t forward, back;
	} bins[BINS];
	uint32_t bin_map[4];
	uint64_t next;
};

static bool fetch(struct pi_glibc_heaps *heaps, uint64_t address, void *to, size_t size)
{
	return pi_memory_gather(heaps->memory, &(struct iovec){ (void *)address, size }, 1, to,
				size) == size;
}

/* A bin poses as a chunk, of which it has only the two links. */
static uint64_t bin_as_chunk(uint64_t arena, size_t bin)
{
	return arena + offsetof(struct arena, bins) + bin * 16 - offsetof(struct chunk, forward);
}

/* It has no exported symbol. Its last bin is never used, and so is the last to link to itself. */
static void find_main_arena(struct pi_glibc_heaps *heaps, const struct pi_mapping_info *data)
{
	uint64_t words[4096];
	size_t count = PI_MIN(data->end - data->start, sizeof(words)) / sizeof(*words);

	if (!fetch(heaps, data->start, words, count * sizeof(*words)))
		return;
	for (size_t i = 2; i + 1 < count; i++) {
		uint64_t chunk = data->start + (i - 2) * sizeof(*words);

		if (words[i] == chunk && words[i + 1] == chunk && words[i - 2] == chunk - 16)
			heaps->main_arena = chunk - bin_as_chunk(0, BINS - 1);
	}
}

/* Returns the size of the heap or the chunk that begins at this page, or 0. */
static uint64_t add_piece(struct pi_glibc_heaps *heaps, uint64_t at, uint64_t end)
{
	uint64_t page_size = heaps->pages->page_size;
	union {
		struct chunk chunk;
		struct heap_info heap;
	} head;

	if (!pi_pagemap_resident(heaps->pages, at, at + 1) ||
	    !fetch(heaps, at, &head, sizeof(head)))
		return 0;
	if (at % HEAP_SIZE == 0 && head.heap.arena % HEAP_SIZE - 1 < 128 &&
	    head.heap.size - 1 < head.heap.writable_size &&
	    head.heap.writable_size <= PI_MIN(end - at, HEAP_SIZE)) {
		heaps->in_arenas += pi_pagemap_resident(heaps->pages, at, at + head.heap.size);
		heaps->room += head.heap.size;
		return PI_ALIGN_UP(head.heap.writable_size, page_size);
	}
	if (head.chunk.previous_size != 0 || head.chunk.size % page_size != IS_MMAPPED ||
	    head.chunk.size - IS_MMAPPED - 1 >= end - at)
		return 0;
	heaps->in_own_mappings +=
		pi_pagemap_resident(heaps->pages, at, at + head.chunk.size - IS_MMAPPED);
	return head.chunk.size - IS_MMAPPED;
}

void pi_glibc_heaps_add(struct pi_glibc_heaps *heaps, const struct pi_mapping_info *mapping)
{
	if (strcmp(mapping->path, "[heap]") == 0) {
		heaps->in_arenas += pi_pagemap_resident(heaps->pages, mapping->start, mapping->end);
		heaps->room += mapping->end - mapping->start;
		return;
	}
	if (strstr(mapping->path, "/libc.so") || strstr(mapping->path, "/libc-2"))
		find_main_arena(heaps, mapping);
	heaps->has_rival |=
		strstr(mapping->path, "malloc") && !strstr(mapping->path, "/libpinspect");
	if (mapping->inode)
		return;
	/* The kernel joins neighbours into one mapping, so a piece may begin at any page. */
	for (uint64_t at = mapping->start, misses = 0;
	     at < mapping->end && misses < MISSES_A_MAPPING;) {
		uint64_t size = add_piece(heaps, at, mapping->end);

		misses = size ? 0 : misses + 1;
		if (!size && ++heaps->misses > MOST_MISSES)
			return;
		at += size ?: heaps->pages->page_size;
	}
}

static bool add_free(struct pi_glibc_heaps *heaps, uint64_t address, struct chunk *chunk)
{
	if (address % 16 || !fetch(heaps, address, chunk, sizeof(*chunk)))
		return false;

	uint64_t size = chunk->size & ~(uint64_t)CHUNK_FLAGS;
	/* The program runs on, so the chunk may be in use by now, and its size any data. */
	if (size > heaps->room)
		return false;
	heaps->room -= size;
	heaps->free += size < LARGE_CHUNK
			       ? size
			       : pi_pagemap_resident(heaps->pages, address, address + size);
	return true;
}

/* From glibc 2.32 on, a link is mixed with its own address. A chunk in use is not near by chance.
 */
static uint64_t next_fast_chunk(uint64_t address, const struct chunk *chunk)
{
	uint64_t unmixed = chunk->forward ^ (address + offsetof(struct chunk, forward)) >> 12;

	return chunk->forward == 0 || (chunk->forward % 16 == 0 && unmixed % 16) ? chunk->forward
										 : unmixed;
}

static void add_arena(struct pi_glibc_heaps *heaps, uint64_t address, const struct arena *arena,
		      size_t *chunks)
{
	struct chunk chunk;

	add_free(heaps, arena->top, &chunk);
	/* The largest first, in case they are too many. */
	for (size_t i = BINS; i-- > 0;)
		for (uint64_t last = bin_as_chunk(address, i), at = arena->bins[i].forward;
		     at != bin_as_chunk(address, i) && ++*chunks < MOST_CHUNKS &&
		     add_free(heaps, at, &chunk) && chunk.back == last;
		     last = at, at = chunk.forward)
			continue;
	for (size_t i = 0; i < PI_COUNT(arena->fast_bins); i++)
		for (uint64_t at = arena->fast_bins[i];
		     at && ++*chunks < MOST_CHUNKS && add_free(heaps, at, &chunk);)
			at = next_fast_chunk(at, &chunk);
}

bool pi_glibc_heaps_find_free(struct pi_glibc_heaps *heaps)
{
	uint64_t address = heaps->main_arena;
	struct arena arena;
	size_t chunks = 0;

	for (size_t i = 0;
	     i < MOST_ARENAS && address && fetch(heaps, address, &arena, sizeof(arena)); i++) {
		add_arena(heaps, address, &arena, &chunks);
		heaps->free = PI_MIN(heaps->free, heaps->in_arenas);
		if ((address = arena.next) == heaps->main_arena)
			return chunks < MOST_CHUNKS;
	}
	return heaps->in_arenas == 0;
}
