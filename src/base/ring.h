/*
 * ring.h: variable-length records from one process to another, through shared memory.
 *
 * Any thread may write, one at a time: a writer that finds the ring taken or full goes elsewhere
 * and never waits. There is one reader, which trusts nothing in the ring. Async-signal-safe.
 */
#ifndef PI_BASE_RING_H
#define PI_BASE_RING_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Records start on cache lines, which also makes copying into them faster. */
#define PI_RING_ALIGN 64

/* Zeroed memory is an empty ring. The two sides write to different cache lines. */
struct pi_ring_control {
	_Alignas(64) _Atomic uint64_t head;
	_Atomic uint32_t taken;
	_Alignas(64) _Atomic uint64_t tail;
};

/* One side's view. */
struct pi_ring {
	struct pi_ring_control *control;
	uint8_t *bytes;
	uint64_t size; /* a power of two */
};

/* The start of every record. */
struct pi_ring_record {
	uint32_t size; /* with this header; a multiple of PI_RING_ALIGN */
	uint32_t type; /* 0: filler up to the end of the ring */
};

/* Takes the ring and gives room for a record with its size set, or gives NULL. */
struct pi_ring_record *pi_ring_claim(const struct pi_ring *ring, uint32_t size);

/* Shows the claimed record to the reader and lets go of the ring. */
void pi_ring_publish(const struct pi_ring *ring, const struct pi_ring_record *record);

bool pi_ring_is_empty(const struct pi_ring *ring);

/* The records that were there when reading began. */
struct pi_ring_reader {
	uint64_t position, end;
};

void pi_ring_begin(const struct pi_ring *ring, struct pi_ring_reader *reader);

/* The next record, valid until pi_ring_release(), and its checked size; or NULL. */
const struct pi_ring_record *pi_ring_next(const struct pi_ring *ring, struct pi_ring_reader *reader,
					  uint32_t *size);

void pi_ring_release(const struct pi_ring *ring, const struct pi_ring_reader *reader);

#endif
