/* start_up.h: the frames that only say how a thread was started. A zeroed table is empty. */
#ifndef PI_READ_QUERY_START_UP_H
#define PI_READ_QUERY_START_UP_H

#include "read/query/labels.h"

struct pi_start_up {
	PI_VECTOR(uint8_t) by_frame;
};

/* How many of a stack's first frames those are. Its last frame is never one. */
uint32_t pi_start_up_depth(struct pi_start_up *table, struct pi_labels *labels,
			   const uint32_t *frames, uint32_t depth);

#endif
