/* map.h: a hash map from non-zero 64-bit keys to numbers or pointers. A zeroed map is empty. */
#ifndef PI_BASE_MAP_H
#define PI_BASE_MAP_H

#include <stddef.h>
#include <stdint.h>

struct pi_map_slot {
	uint64_t key; /* 0: free */
	union {
		uint64_t number;
		void *pointer;
	};
};

struct pi_map {
	struct pi_map_slot *slots;
	size_t capacity, count;
};

static inline size_t pi_map_home(const struct pi_map *map, uint64_t key)
{
	return (size_t)((key * UINT64_C(0x9E3779B97F4A7C15)) >> 32) & (map->capacity - 1);
}

/* The key's slot or NULL. A slot stays valid until the next put or remove. */
static inline struct pi_map_slot *pi_map_find(const struct pi_map *map, uint64_t key)
{
	if (map->count == 0)
		return NULL;
	for (size_t i = pi_map_home(map, key); map->slots[i].key; i = (i + 1) & (map->capacity - 1))
		if (map->slots[i].key == key)
			return &map->slots[i];
	return NULL;
}

/* The key's pointer or NULL. */
static inline void *pi_map_get(const struct pi_map *map, uint64_t key)
{
	const struct pi_map_slot *slot = pi_map_find(map, key);

	return slot ? slot->pointer : NULL;
}

/* The key's slot, with a value of 0 if it is new. NULL when memory is out or the key is 0. */
struct pi_map_slot *pi_map_put(struct pi_map *map, uint64_t key);

void pi_map_remove(struct pi_map *map, uint64_t key);

/* Visits every entry: `for (slot = NULL; (slot = pi_map_next(map, slot));)`. */
struct pi_map_slot *pi_map_next(const struct pi_map *map, struct pi_map_slot *previous);

/* Releases the memory and leaves an empty map. */
void pi_map_clear(struct pi_map *map);

#endif
