/* A radix tree leads to the sorted chunks of each page. Adding one replaces the page's list. */
#include "em/core/chunks.h"

#include <stdlib.h>
#include <string.h>

#define PAGE_BITS 12
#define LEVELS 4
#define LEVEL_BITS 13
#define FANOUT (1 << LEVEL_BITS)
#define LARGEST_CHUNK ((size_t)1 << 30)
#define CACHE_LINE 64
#define USUAL_LIST_SIZE 384

typedef void *_Atomic radix_slot;

struct pi_em_page {
	struct pi_em_page *next_retired;
	size_t count;
	struct entry {
		uintptr_t start;
		uint32_t size;
		_Atomic bool removed; /* so that removing needs no memory */
		void *method, *data;
	} entries[];
};

static struct pi_em_chunk chunk_of(const struct entry *entry)
{
	return (struct pi_em_chunk){ entry->start, entry->size, entry->method, entry->data };
}

static struct entry entry_of(struct pi_em_chunk chunk)
{
	return (struct entry){ chunk.start, (uint32_t)chunk.size, false, chunk.method, chunk.data };
}

static radix_slot *slot_of(struct pi_em_chunks *chunks, uint64_t page, bool create)
{
	radix_slot *slot = &chunks->root;

	for (int level = LEVELS - 1; level >= 0; level--) {
		radix_slot *node = *slot;
		if (!node && create)
			*slot = node = calloc(FANOUT, sizeof(*node));
		if (!node)
			return NULL;
		slot = &node[page >> level * LEVEL_BITS & (FANOUT - 1)];
	}
	return slot;
}

static struct pi_em_page *page_at(struct pi_em_chunks *chunks, uint64_t page)
{
	radix_slot *slot = slot_of(chunks, page, false);

	return slot ? *slot : NULL;
}

static uint64_t last_page(struct pi_em_chunk chunk)
{
	return (chunk.start + chunk.size - 1) >> PAGE_BITS;
}

bool pi_em_chunks_find(struct pi_em_chunks *chunks, uintptr_t address, struct pi_em_chunk *found)
{
	_Atomic unsigned *readers = &chunks->readers[chunks->epoch & 1];
	bool hit = false;

	/* Sequentially consistent: a writer that misses this has already unlinked what it frees. */
	++*readers;

	const struct pi_em_page *page = page_at(chunks, address >> PAGE_BITS);
	if (page) {
		const struct entry *entry = page->entries;
		/* Among many chunks the list is in no cache, and this way its lines come
		 * together. */
		for (size_t at = CACHE_LINE; at < USUAL_LIST_SIZE; at += CACHE_LINE)
			__builtin_prefetch((const char *)page + at);
		for (size_t left = page->count; left > 1; left -= left / 2)
			entry += entry[left / 2].start <= address ? left / 2 : 0;
		hit = address - entry->start < entry->size && !entry->removed;
		*found = chunk_of(entry);
	}
	--*readers;
	return hit;
}

static void free_pages(struct pi_em_page *page)
{
	for (struct pi_em_page *next; page; page = next) {
		next = page->next_retired;
		free(page);
	}
}

/* A page is freed once each count of readers has been seen at zero since it was unlinked. */
static void replace(struct pi_em_chunks *chunks, radix_slot *slot, struct pi_em_page *page)
{
	struct pi_em_page *old = atomic_exchange(slot, page);

	if (old) {
		old->next_retired = chunks->retired;
		chunks->retired = old;
	}
	if (chunks->readers[~chunks->epoch & 1] == 0) {
		free_pages(chunks->ageing);
		chunks->ageing = chunks->retired;
		chunks->retired = NULL;
		chunks->epoch++;
	}
}

static bool overlaps(const struct pi_em_page *page, struct pi_em_chunk chunk)
{
	for (size_t i = 0; page && i < page->count; i++) {
		struct pi_em_chunk other = chunk_of(&page->entries[i]);
		if (!page->entries[i].removed && other.start < chunk.start + chunk.size &&
		    chunk.start < other.start + other.size)
			return true;
	}
	return false;
}

static bool add_to_page(struct pi_em_chunks *chunks, uint64_t number, struct pi_em_chunk chunk)
{
	radix_slot *slot = slot_of(chunks, number, true);
	const struct pi_em_page *old = slot ? *slot : NULL;
	size_t count = old ? old->count : 0, at = 0;
	struct pi_em_page *page =
		slot ? calloc(1, sizeof(*page) + (count + 1) * sizeof(struct entry)) : NULL;

	if (!page)
		return false;
	for (size_t i = 0; i < count; i++) {
		if (old->entries[i].removed)
			continue;
		bool after = old->entries[i].start > chunk.start;
		page->entries[page->count++ + after] = entry_of(chunk_of(&old->entries[i]));
		at += !after;
	}
	page->entries[at] = entry_of(chunk);
	page->count++;
	replace(chunks, slot, page);
	return true;
}

bool pi_em_chunks_add(struct pi_em_chunks *chunks, struct pi_em_chunk chunk)
{
	if (chunk.size == 0 || chunk.size > LARGEST_CHUNK || chunk.start + chunk.size < chunk.start)
		return false;
	for (uint64_t page = chunk.start >> PAGE_BITS; page <= last_page(chunk); page++)
		if (overlaps(page_at(chunks, page), chunk))
			return false;
	for (uint64_t page = chunk.start >> PAGE_BITS; page <= last_page(chunk); page++) {
		if (!add_to_page(chunks, page, chunk)) {
			pi_em_chunks_remove(chunks, chunk);
			return false;
		}
	}
	return true;
}

void pi_em_chunks_remove(struct pi_em_chunks *chunks, struct pi_em_chunk chunk)
{
	for (uint64_t number = chunk.start >> PAGE_BITS; number <= last_page(chunk); number++) {
		struct pi_em_page *page = page_at(chunks, number);
		bool empty = true;
		for (size_t i = 0; page && i < page->count; i++) {
			if (page->entries[i].start == chunk.start)
				page->entries[i].removed = true;
			empty &= page->entries[i].removed;
		}
		if (page && empty)
			replace(chunks, slot_of(chunks, number, false), NULL);
	}
}

static void free_node(radix_slot *node, int levels)
{
	for (size_t i = 0; node && levels > 0 && i < FANOUT; i++)
		free_node(node[i], levels - 1);
	free((void *)node);
}

void pi_em_chunks_clear(struct pi_em_chunks *chunks)
{
	free_node(chunks->root, LEVELS);
	free_pages(chunks->retired);
	free_pages(chunks->ageing);
	memset(chunks, 0, sizeof(*chunks));
}
