#include "base/arena.h"

#include <stdint.h>
#include <string.h>

#include "base/util.h"

#define FIRST_BLOCK ((size_t)4 << 10)
#define LARGEST_BLOCK ((size_t)1 << 20)

struct pi_arena_block {
	struct pi_arena_block *next;
	char bytes[];
};

void *pi_arena_alloc(struct pi_arena *arena, size_t size)
{
	if (size > SIZE_MAX / 2)
		return NULL;
	size = PI_ALIGN_UP(size, 8);
	if (size > arena->left || !arena->blocks) {
		size_t usual = PI_MIN(arena->total + FIRST_BLOCK, LARGEST_BLOCK);
		size_t room = PI_MAX(size, usual);
		struct pi_arena_block *block = malloc(sizeof(*block) + room);
		if (!block)
			return NULL;
		block->next = arena->blocks;
		*arena = (struct pi_arena){ block, block->bytes, room, arena->total + room };
	}
	void *memory = arena->next;
	arena->next += size;
	arena->left -= size;
	return memory;
}

char *pi_arena_string(struct pi_arena *arena, const char *text, size_t length)
{
	char *copy = pi_arena_alloc(arena, length + 1);

	if (copy) {
		memcpy(copy, text, length);
		copy[length] = '\0';
	}
	return copy;
}

void pi_arena_clear(struct pi_arena *arena)
{
	while (arena->blocks) {
		struct pi_arena_block *block = arena->blocks;
		arena->blocks = block->next;
		free(block);
	}
	*arena = (struct pi_arena){ 0 };
}
