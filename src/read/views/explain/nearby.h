/* nearby.h: the evidence of the time next to a query's range, by which to tell what is unusual. */
#ifndef PI_READ_VIEWS_EXPLAIN_NEARBY_H
#define PI_READ_VIEWS_EXPLAIN_NEARBY_H

#include "read/open/input.h"
#include "read/views/explain/evidence.h"

/* Zero it first, and close it after any result. */
struct pi_nearby {
	struct pi_input input;
	struct pi_evidence evidence;
	bool is_open;
};

/* Takes up to an hour before the range of `own`, or else after it. False if there is too little. */
bool pi_nearby_gather(struct pi_nearby *nearby, const char *const *paths, size_t count,
		      const struct pi_evidence *own);
void pi_nearby_close(struct pi_nearby *nearby);

#endif
