/* recent.h: short lists of non-zero ids, the latest first. Writer and reader keep the same lists,
 * so a place in one stands for an id. Zeroed lists and pools are empty. */
#ifndef PI_FORMAT_RECENT_H
#define PI_FORMAT_RECENT_H

#include <stdint.h>

#include "base/vector.h"

#define PI_RECENT_LENGTH 65
#define PI_RECENT_POOL_LIMIT (1u << 24)

/* Most lists have one entry, and most uses are of the first, so only the others are pooled. */
struct pi_recent {
	uint32_t first;
	uint32_t others_at : 25;
	uint32_t others : 7;
};

typedef PI_VECTOR(uint32_t) pi_recent_pool;

/* The id's place, or -1. */
static inline int pi_recent_find(const pi_recent_pool *pool, const struct pi_recent *list,
				 uint32_t id)
{
	if (list->first == id)
		return 0;
	for (int i = 0; i < list->others; i++)
		if (pool->items[list->others_at + i] == id)
			return i + 1;
	return -1;
}

/* Moves the id at `place` to the front and gives it, or 0 if there is no such place. */
static inline uint32_t pi_recent_use(pi_recent_pool *pool, struct pi_recent *list, uint64_t place)
{
	if (place > list->others)
		return 0;

	uint32_t moving = list->first;
	for (size_t i = list->others_at, end = i + place; i < end; i++) {
		uint32_t next = pool->items[i];
		pool->items[i] = moving;
		moving = next;
	}
	list->first = moving;
	return moving;
}

/* Puts an id in front; a full list loses its last. False when memory is out or the pool is full. */
bool pi_recent_add(pi_recent_pool *pool, struct pi_recent *list, uint32_t id);

#endif
