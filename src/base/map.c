#include "base/map.h"

#include <stdbool.h>
#include <stdlib.h>

static struct pi_map_slot *free_slot(const struct pi_map *map, uint64_t key)
{
	size_t i = pi_map_home(map, key);

	while (map->slots[i].key)
		i = (i + 1) & (map->capacity - 1);
	return &map->slots[i];
}

static bool grow(struct pi_map *map)
{
	struct pi_map grown = { .capacity = map->capacity ? map->capacity * 2 : 16,
				.count = map->count };

	grown.slots = calloc(grown.capacity, sizeof(*grown.slots));
	if (!grown.slots)
		return false;
	for (size_t i = 0; i < map->capacity; i++)
		if (map->slots[i].key)
			*free_slot(&grown, map->slots[i].key) = map->slots[i];
	free(map->slots);
	*map = grown;
	return true;
}

struct pi_map_slot *pi_map_put(struct pi_map *map, uint64_t key)
{
	struct pi_map_slot *slot = pi_map_find(map, key);

	if (slot || key == 0)
		return slot;
	if (map->count * 3 >= map->capacity * 2 && !grow(map))
		return NULL;
	slot = free_slot(map, key);
	*slot = (struct pi_map_slot){ .key = key };
	map->count++;
	return slot;
}

void pi_map_remove(struct pi_map *map, uint64_t key)
{
	struct pi_map_slot *slot = pi_map_find(map, key);

	if (!slot)
		return;

	/* Later entries of the run move back into the hole, so no tombstone is needed. */
	size_t mask = map->capacity - 1;
	size_t hole = (size_t)(slot - map->slots);
	for (size_t i = (hole + 1) & mask; map->slots[i].key; i = (i + 1) & mask) {
		if (((i - pi_map_home(map, map->slots[i].key)) & mask) >= ((i - hole) & mask)) {
			map->slots[hole] = map->slots[i];
			hole = i;
		}
	}
	map->slots[hole].key = 0;
	map->count--;
}

struct pi_map_slot *pi_map_next(const struct pi_map *map, struct pi_map_slot *previous)
{
	for (size_t i = previous ? (size_t)(previous - map->slots) + 1 : 0; i < map->capacity; i++)
		if (map->slots[i].key)
			return &map->slots[i];
	return NULL;
}

void pi_map_clear(struct pi_map *map)
{
	free(map->slots);
	*map = (struct pi_map){ 0 };
}
