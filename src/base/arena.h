/* arena.h: many small allocations that are all released together. A zeroed arena is empty. */
#ifndef PI_BASE_ARENA_H
#define PI_BASE_ARENA_H

#include <stddef.h>

struct pi_arena {
	struct pi_arena_block *blocks;
	char *next;
	size_t left;
	size_t total; /* bytes taken from the system */
};

/* Uninitialised, aligned to 8 bytes, and never moved. NULL when memory is out. */
void *pi_arena_alloc(struct pi_arena *arena, size_t size);

/* A copy with a NUL after it. NULL when memory is out. */
char *pi_arena_string(struct pi_arena *arena, const char *text, size_t length);

/* Releases everything and leaves an empty arena. */
void pi_arena_clear(struct pi_arena *arena);

#endif
