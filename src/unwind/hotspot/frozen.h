/* frozen.h: steps through the frames that a virtual thread has in the Java heap.
 *
 * A resume moves only the innermost frames back to the carrier's stack. The outermost of those
 * returns to a stub, the return barrier, which fetches more. Below it is the carrier's entry
 * frame. */
#ifndef PI_UNWIND_HOTSPOT_FROZEN_H
#define PI_UNWIND_HOTSPOT_FROZEN_H

#include "unwind/hotspot/sites.h"

/* For a site in the stubs that resume virtual threads. Moves the walk to the entry frame. */
enum pi_step pi_step_continuation(struct pi_hotspot *jvm, struct pi_site *site, uint64_t pc,
				  struct pi_walk *walk);

#endif
