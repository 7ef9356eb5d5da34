/* frozen.h: copies the frames that the current virtual thread has in the Java heap. A collector may
 * move them meanwhile, so the heap is read only by calls that fail instead of faulting.
 * Async-signal-safe. */
#ifndef PI_AGENT_SAMPLER_FROZEN_H
#define PI_AGENT_SAMPLER_FROZEN_H

#include <sys/uio.h>

#include "protocol/pool.h"

/* Each chunk costs a system call. */
#define PI_MAX_CHUNKS 64

struct pi_frozen_plan {
	uint64_t entry;
	size_t size; /* of the copy */
	uint32_t chunks;
	bool whole;
	struct iovec frames[PI_MAX_CHUNKS];
};

/* Finds what there is to copy, up to `room` bytes. Without a virtual thread it makes no call. */
void pi_frozen_find(struct pi_frozen_plan *plan, uint32_t tid, size_t room);

/* Fills in the sample's `frozen`, and up to plan->size bytes at `to`. */
void pi_frozen_copy(const struct pi_frozen_plan *plan, struct pi_pool_sample *sample, uint8_t *to);

#endif
