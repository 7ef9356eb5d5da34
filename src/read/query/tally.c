#include "read/query/tally.h"

#include <stdlib.h>

#include "base/hash.h"

#define MAX_KEY_BYTES ((size_t)1 << 30)

static uint64_t hash_of(const struct pi_tally *tally, const void *key, size_t size)
{
	return pi_hash_bytes(key, size, (uintptr_t)tally);
}

struct pi_sum *pi_tally_find(const struct pi_tally *tally, const void *key, size_t size)
{
	struct pi_index_search search = pi_index_search(&tally->index, hash_of(tally, key, size));

	for (uint32_t id; (id = pi_index_next(&search));) {
		struct pi_sum *sum = &tally->sums.items[id - 1];
		if (sum->size == size && memcmp(sum->key, key, size) == 0)
			return sum;
	}
	return NULL;
}

struct pi_sum *pi_tally_add(struct pi_tally *tally, const void *key, size_t size, uint64_t amount)
{
	struct pi_sum *sum = pi_tally_find(tally, key, size);

	if (sum) {
		sum->value += amount;
		return sum;
	}

	void *copy = tally->keys.total < MAX_KEY_BYTES ? pi_arena_alloc(&tally->keys, size) : NULL;
	if (!copy ||
	    !pi_vector_push(&tally->sums,
			    (struct pi_sum){ memcpy(copy, key, size), size, amount }) ||
	    !pi_index_add(&tally->index, hash_of(tally, key, size), (uint32_t)tally->sums.count))
		return NULL;
	return &tally->sums.items[tally->sums.count - 1];
}

void pi_tally_clear(struct pi_tally *tally)
{
	free(tally->sums.items);
	pi_index_clear(&tally->index);
	pi_arena_clear(&tally->keys);
	*tally = (struct pi_tally){ 0 };
}

const struct pi_sum *pi_tally_largest(const struct pi_tally *tally)
{
	const struct pi_sum *largest = NULL;

	for (size_t i = 0; i < tally->sums.count; i++)
		if (!largest || tally->sums.items[i].value > largest->value)
			largest = &tally->sums.items[i];
	return largest;
}
