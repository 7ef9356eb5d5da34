/* ring.h: reads the records of one mapped perf_event ring. */
#ifndef PI_SYS_PERF_RING_H
#define PI_SYS_PERF_RING_H

#include <linux/perf_event.h>
#include <stdint.h>
#include <string.h>

struct pi_perf_ring {
	struct perf_event_mmap_page *page;
	uint64_t position; /* the caller adds the size of each record that it has used */
};

/* The record at the position, or NULL. One that wraps around the end is copied to `joined`. */
static inline const struct perf_event_header *pi_perf_ring_peek(const struct pi_perf_ring *ring,
								void *joined)
{
	/* Acquire: the kernel moves the head after it has written the records. */
	if (ring->position == __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE))
		return NULL;

	const uint8_t *bytes = (const uint8_t *)ring->page + ring->page->data_offset;
	size_t offset = ring->position & (ring->page->data_size - 1),
	       to_end = ring->page->data_size - offset;
	const struct perf_event_header *header = (const void *)(bytes + offset);
	if (header->size <= to_end)
		return header;
	memcpy(mempcpy(joined, header, to_end), bytes, header->size - to_end);
	return joined;
}

/* Gives the room before the position back to the kernel. */
static inline void pi_perf_ring_release(struct pi_perf_ring *ring)
{
	/* Release: we must be done reading before the kernel writes there again. */
	__atomic_store_n(&ring->page->data_tail, ring->position, __ATOMIC_RELEASE);
}

#endif
