/* tally.h: a sum for each distinct key, which may be any bytes. A zeroed tally is empty. */
#ifndef PI_READ_QUERY_TALLY_H
#define PI_READ_QUERY_TALLY_H

#include "base/arena.h"
#include "base/index.h"
#include "base/vector.h"

struct pi_sum {
	const void *key; /* a copy, aligned to 8 bytes, that lasts as long as the tally */
	size_t size;
	uint64_t value;
};

struct pi_tally {
	PI_VECTOR(struct pi_sum) sums; /* in order of appearance */
	struct pi_index index;
	struct pi_arena keys;
};

/* Returns the key's sum, valid until the next addition. NULL when memory is out or the keys take 1
 * GB. A struct as a key must have no padding. */
struct pi_sum *pi_tally_add(struct pi_tally *tally, const void *key, size_t size, uint64_t amount);

/* NULL if it was never added. */
struct pi_sum *pi_tally_find(const struct pi_tally *tally, const void *key, size_t size);

/* NULL if the tally is empty. */
const struct pi_sum *pi_tally_largest(const struct pi_tally *tally);

void pi_tally_clear(struct pi_tally *tally);

#endif
