/* index.h: finds, by hash, the non-zero id of an item that the caller keeps in an array of its own.
 * A zeroed index is empty. */
#ifndef PI_BASE_INDEX_H
#define PI_BASE_INDEX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct pi_index_slot {
	uint32_t hash;
	uint32_t id; /* 0: free */
};

struct pi_index {
	struct pi_index_slot *slots;
	size_t capacity, count;
};

struct pi_index_search {
	const struct pi_index *index;
	uint32_t hash;
	size_t at;
};

static inline struct pi_index_search pi_index_search(const struct pi_index *index, uint64_t hash)
{
	return (struct pi_index_search){ index, (uint32_t)hash, (uint32_t)hash };
}

/* The next id with that hash, for the caller to compare, or 0. */
static inline uint32_t pi_index_next(struct pi_index_search *search)
{
	const struct pi_index *index = search->index;

	if (index->count == 0)
		return 0;
	for (;;) {
		struct pi_index_slot slot = index->slots[search->at++ & (index->capacity - 1)];
		if (slot.id == 0 || slot.hash == search->hash)
			return slot.id;
	}
}

/* False when memory is out. */
bool pi_index_add(struct pi_index *index, uint64_t hash, uint32_t id);

/* Releases the memory and leaves an empty index. */
void pi_index_clear(struct pi_index *index);

#endif
