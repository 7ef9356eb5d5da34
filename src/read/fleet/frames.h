/* frames.h: fetches the frames of stacks that are known by their ids. */
#ifndef PI_READ_FLEET_FRAMES_H
#define PI_READ_FLEET_FRAMES_H

#include "base/arena.h"
#include "base/map.h"
#include "format/names.h"
#include "read/fleet/database.h"

struct pi_found_stack {
	uint32_t depth;
	uint32_t frames[]; /* root first; 0 for a function that the database lacks */
};

/* Set the first three in a zeroed struct to begin. */
struct pi_frame_lookup {
	struct pi_names *names;
	uint32_t first_day, last_day;
	struct pi_map stacks; /* id → struct pi_found_stack, or NULL; the caller puts the ids */
	struct pi_map functions; /* id → its place in `frames` */
	PI_VECTOR(uint32_t) frames;
	struct pi_arena memory;
};

/* A replica that lags may lack some. */
PI_MUST_CHECK int pi_frame_lookup_fetch(struct pi_frame_lookup *lookup,
					struct pi_database *database, struct pi_err *err);

void pi_frame_lookup_clear(struct pi_frame_lookup *lookup);

#endif
