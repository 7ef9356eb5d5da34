/* numbering.h: gives objects dense numbers from 1. Their ids are addresses, so one bit for each 8
 * bytes of the heap says where they are, and a number is a count of bits. A zeroed struct is
 * empty. */
#ifndef PI_READ_HEAP_NUMBERING_H
#define PI_READ_HEAP_NUMBERING_H

#include "base/map.h"
#include "base/vector.h"

#define PI_PAGE_WORDS 16

struct pi_id_page {
	uint64_t key;
	uint32_t first;
	uint16_t before[PI_PAGE_WORDS];
	uint64_t bits[PI_PAGE_WORDS];
};

struct pi_object_numbering {
	PI_VECTOR(struct pi_id_page) pages;
	struct pi_map by_key;
	uint64_t count;
};

/* `near` belongs to the caller and starts as 0. It makes a call cheap whose id is close to the last
 * one's. False when memory is out. */
bool pi_numbering_add(struct pi_object_numbering *numbering, uint64_t id, size_t *near);

/* Call this after all additions, of which there are fewer than 2^32, and before the rest. */
void pi_numbering_seal(struct pi_object_numbering *numbering);

/* 0 if there is no such object. */
uint32_t pi_numbering_find(const struct pi_object_numbering *numbering, uint64_t id, size_t *near);
uint64_t pi_numbering_id(const struct pi_object_numbering *numbering, uint32_t number);

void pi_numbering_clear(struct pi_object_numbering *numbering);

#endif
