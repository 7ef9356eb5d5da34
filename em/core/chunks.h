/* chunks.h: which method has code at an address. The caller lets one thread change it at a time. A
 * zeroed struct is empty. */
#ifndef PI_EM_CORE_CHUNKS_H
#define PI_EM_CORE_CHUNKS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct pi_em_chunk {
	uintptr_t start;
	size_t size;
	void *method, *data;
};

struct pi_em_chunks {
	void *_Atomic root;
	_Atomic unsigned epoch;
	_Atomic unsigned readers[2];	     /* by the epoch's parity */
	struct pi_em_page *retired, *ageing; /* pages that a reader may still have */
};

/* False if it is empty, too large or overlaps another, or if memory is out. */
bool pi_em_chunks_add(struct pi_em_chunks *chunks, struct pi_em_chunk chunk);

/* Async-signal-safe and wait-free, whatever other threads are doing. */
bool pi_em_chunks_find(struct pi_em_chunks *chunks, uintptr_t address, struct pi_em_chunk *found);

/* Takes what pi_em_chunks_find() gave. */
void pi_em_chunks_remove(struct pi_em_chunks *chunks, struct pi_em_chunk chunk);
void pi_em_chunks_clear(struct pi_em_chunks *chunks);

#endif
