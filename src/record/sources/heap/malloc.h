/* malloc.h: the events `malloc` and `leaks`. */
#ifndef PI_RECORD_SOURCES_HEAP_MALLOC_H
#define PI_RECORD_SOURCES_HEAP_MALLOC_H

#include "record/core/targets.h"

/* Takes a sample of PI_SOURCE_MALLOC or PI_SOURCE_LEAKS. */
void pi_blocks_take(struct pi_recording *recording, struct pi_target *target,
		    const struct pi_agent_sample *sample);

/* What the sampled blocks that are not freed stand for; 0 if malloc is not recorded. */
uint64_t pi_blocks_live_bytes(const struct pi_recording *recording, const struct pi_target *target);

#endif
