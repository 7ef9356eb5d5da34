#include "format/recent.h"

#include <string.h>

#define SMALLEST_ROOM 4

/* A list's room doubles when it is full; the old room stays unused until the segment ends. */
static bool make_room(pi_recent_pool *pool, struct pi_recent *list)
{
	size_t used = list->others;

	if (used > 0 && (used < SMALLEST_ROOM || (used & (used - 1)) != 0))
		return true;

	size_t end = pool->count + (used ? used * 2 : SMALLEST_ROOM);
	if (end > PI_RECENT_POOL_LIMIT || !pi_vector_reserve(pool, end))
		return false;
	memcpy(pool->items + pool->count, pool->items + list->others_at, used * sizeof(uint32_t));
	list->others_at = (uint32_t)pool->count;
	pool->count = end;
	return true;
}

bool pi_recent_add(pi_recent_pool *pool, struct pi_recent *list, uint32_t id)
{
	if (list->first != 0) {
		if (list->others < PI_RECENT_LENGTH - 1) {
			if (!make_room(pool, list))
				return false;
			list->others++;
		}
		uint32_t *others = pool->items + list->others_at;
		memmove(others + 1, others, (list->others - 1u) * sizeof(*others));
		others[0] = list->first;
	}
	list->first = id;
	return true;
}
