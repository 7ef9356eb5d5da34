#include "base/index.h"

#include <stdlib.h>

#include "base/huge_pages.h"

static void place(struct pi_index *index, struct pi_index_slot slot)
{
	size_t mask = index->capacity - 1;
	size_t i = slot.hash & mask;

	while (index->slots[i].id)
		i = (i + 1) & mask;
	index->slots[i] = slot;
	index->count++;
}

static bool grow(struct pi_index *index)
{
	struct pi_index grown = { .capacity = index->capacity ? index->capacity * 2 : 64 };

	grown.slots = calloc(grown.capacity, sizeof(*grown.slots));
	if (!grown.slots)
		return false;
	pi_advise_huge_pages(grown.slots, grown.capacity * sizeof(*grown.slots));
	for (size_t i = 0; i < index->capacity; i++)
		if (index->slots[i].id)
			place(&grown, index->slots[i]);
	free(index->slots);
	*index = grown;
	return true;
}

bool pi_index_add(struct pi_index *index, uint64_t hash, uint32_t id)
{
	if (index->count * 4 >= index->capacity * 3 && !grow(index))
		return false;
	place(index, (struct pi_index_slot){ (uint32_t)hash, id });
	return true;
}

void pi_index_clear(struct pi_index *index)
{
	free(index->slots);
	*index = (struct pi_index){ 0 };
}
