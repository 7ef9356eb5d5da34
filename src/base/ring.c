#include "base/ring.h"

#include <stddef.h>

#include "base/util.h"

static struct pi_ring_record *record_at(const struct pi_ring *ring, uint64_t position)
{
	return (struct pi_ring_record *)(ring->bytes + (position & (ring->size - 1)));
}

/* A record is never split, so one that would cross the end starts over at the beginning. */
static bool has_room(const struct pi_ring *ring, uint64_t head, uint32_t size, uint64_t *filler)
{
	uint64_t to_end = ring->size - (head & (ring->size - 1));
	/* Acquire: the reader must be done with the bytes before we overwrite them. */
	uint64_t tail = atomic_load_explicit(&ring->control->tail, memory_order_acquire);

	*filler = size > to_end ? to_end : 0;
	return head + *filler + size - tail <= ring->size;
}

struct pi_ring_record *pi_ring_claim(const struct pi_ring *ring, uint32_t size)
{
	struct pi_ring_control *control = ring->control;
	uint64_t filler;

	size = PI_ALIGN_UP(size, PI_RING_ALIGN);
	if (atomic_exchange_explicit(&control->taken, 1, memory_order_acquire))
		return NULL;
	uint64_t head = atomic_load_explicit(&control->head, memory_order_relaxed);
	if (!has_room(ring, head, size, &filler)) {
		atomic_store_explicit(&control->taken, 0, memory_order_release);
		return NULL;
	}
	if (filler) {
		*record_at(ring, head) = (struct pi_ring_record){ .size = (uint32_t)filler };
		head += filler;
		atomic_store_explicit(&control->head, head, memory_order_release);
	}
	record_at(ring, head)->size = size;
	return record_at(ring, head);
}

void pi_ring_publish(const struct pi_ring *ring, const struct pi_ring_record *record)
{
	struct pi_ring_control *control = ring->control;
	uint64_t head = atomic_load_explicit(&control->head, memory_order_relaxed);

	/* Release: a reader that sees the new head sees the whole record. */
	atomic_store_explicit(&control->head, head + record->size, memory_order_release);
	atomic_store_explicit(&control->taken, 0, memory_order_release);
}

bool pi_ring_is_empty(const struct pi_ring *ring)
{
	return atomic_load(&ring->control->head) == atomic_load(&ring->control->tail);
}

void pi_ring_begin(const struct pi_ring *ring, struct pi_ring_reader *reader)
{
	reader->position = reader->end;
	reader->end = atomic_load_explicit(&ring->control->head, memory_order_acquire);
	if (reader->end - reader->position > ring->size || reader->position % PI_RING_ALIGN)
		reader->position = reader->end;
}

const struct pi_ring_record *pi_ring_next(const struct pi_ring *ring, struct pi_ring_reader *reader,
					  uint32_t *size)
{
	while (reader->position != reader->end) {
		const struct pi_ring_record *record = record_at(ring, reader->position);
		uint64_t to_end = ring->size - (reader->position & (ring->size - 1));

		/* Read once: a program that overwrites the ring could change it after the check. */
		*size = *(const volatile uint32_t *)&record->size;
		if (*size == 0 || *size % PI_RING_ALIGN || *size > to_end ||
		    *size > reader->end - reader->position)
			break;
		reader->position += *size;
		if (record->type != 0)
			return record;
	}
	reader->position = reader->end;
	return NULL;
}

void pi_ring_release(const struct pi_ring *ring, const struct pi_ring_reader *reader)
{
	if (atomic_load_explicit(&ring->control->tail, memory_order_relaxed) != reader->position)
		atomic_store_explicit(&ring->control->tail, reader->position, memory_order_release);
}
