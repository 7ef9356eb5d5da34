#include "read/heap/numbering.h"

#include <stdlib.h>

#define PAGE_BITS (UINT64_C(64) * PI_PAGE_WORDS)

/* A rotation, so that ids which are not multiples of 8 stay apart. */
static uint64_t place_of(uint64_t id)
{
	return id >> 3 | id << 61;
}

/* The builtin is a call unless the build may assume the instruction. */
static unsigned count_bits(uint64_t bits)
{
	bits -= bits >> 1 & UINT64_C(0x5555555555555555);
	bits = (bits & UINT64_C(0x3333333333333333)) + (bits >> 2 & UINT64_C(0x3333333333333333));
	bits = (bits + (bits >> 4)) & UINT64_C(0x0f0f0f0f0f0f0f0f);
	return (unsigned)(bits * UINT64_C(0x0101010101010101) >> 56);
}

static inline struct pi_id_page *find_page(const struct pi_object_numbering *numbering,
					   uint64_t key, size_t *near)
{
	if (*near >= numbering->pages.count || numbering->pages.items[*near].key != key) {
		const struct pi_map_slot *slot = pi_map_find(&numbering->by_key, key);
		if (!slot)
			return NULL;
		*near = slot->number;
	}
	return &numbering->pages.items[*near];
}

bool pi_numbering_add(struct pi_object_numbering *numbering, uint64_t id, size_t *near)
{
	uint64_t place = place_of(id), key = place / PAGE_BITS + 1;
	struct pi_id_page *page = find_page(numbering, key, near);

	if (!page) {
		struct pi_map_slot *slot = pi_map_put(&numbering->by_key, key);
		if (!slot || !pi_vector_push(&numbering->pages, (struct pi_id_page){ .key = key }))
			return false;
		slot->number = *near = numbering->pages.count - 1;
		page = &numbering->pages.items[*near];
	}

	uint64_t *word = &page->bits[place % PAGE_BITS / 64], bit = UINT64_C(1) << place % 64;
	numbering->count += !(*word & bit);
	*word |= bit;
	return true;
}

void pi_numbering_seal(struct pi_object_numbering *numbering)
{
	uint32_t next = 1;

	for (size_t i = 0; i < numbering->pages.count; i++) {
		struct pi_id_page *page = &numbering->pages.items[i];
		page->first = next;
		for (int word = 0; word < PI_PAGE_WORDS; word++) {
			page->before[word] = (uint16_t)(next - page->first);
			next += count_bits(page->bits[word]);
		}
	}
}

uint32_t pi_numbering_find(const struct pi_object_numbering *numbering, uint64_t id, size_t *near)
{
	uint64_t place = place_of(id), word = place % PAGE_BITS / 64;
	uint64_t bit = UINT64_C(1) << place % 64;
	const struct pi_id_page *page =
		id ? find_page(numbering, place / PAGE_BITS + 1, near) : NULL;

	if (!page || !(page->bits[word] & bit))
		return 0;
	return page->first + page->before[word] + count_bits(page->bits[word] & (bit - 1));
}

uint64_t pi_numbering_id(const struct pi_object_numbering *numbering, uint32_t number)
{
	const struct pi_id_page *page = numbering->pages.items;

	for (size_t left = numbering->pages.count; left > 1; left -= left / 2)
		if (page[left / 2].first <= number)
			page += left / 2;

	int word = PI_PAGE_WORDS - 1;
	while (page->first + page->before[word] > number)
		word--;

	uint64_t bits = page->bits[word];
	for (uint32_t i = page->first + page->before[word]; i < number; i++)
		bits &= bits - 1;

	uint64_t place = (page->key - 1) * PAGE_BITS + 64 * word + __builtin_ctzll(bits);
	return place << 3 | place >> 61;
}

void pi_numbering_clear(struct pi_object_numbering *numbering)
{
	free(numbering->pages.items);
	pi_map_clear(&numbering->by_key);
	*numbering = (struct pi_object_numbering){ 0 };
}
