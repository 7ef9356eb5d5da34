/* skipping.h: what a reader may leave out. */
#ifndef PI_FORMAT_SEGMENTS_SKIPPING_H
#define PI_FORMAT_SEGMENTS_SKIPPING_H

#include <stdbool.h>
#include <stdint.h>

/* Which segments to read by their digests, where they have any; see directory.h. */
struct pi_skipping {
	bool all;
	uint64_t from_ns, to_ns; /* or those outside this time since the start; 0: no bound */
	bool checks;		 /* a segment is skipped only if it is intact */
};

#endif
