/* collections.h: the pauses of each JVM's garbage collectors. */
#ifndef PI_RECORD_SOURCES_JVM_COLLECTIONS_H
#define PI_RECORD_SOURCES_JVM_COLLECTIONS_H

#include "record/core/targets.h"
#include "unwind/hotspot/activity/safepoints.h"

/* Adds the pauses that have ended since the last round. */
void pi_collections_add(struct pi_recording *recording, struct pi_target *target);

/* Adds the pauses that only safepoints tell of. The event `jvm` reads those, if it is recorded. */
void pi_collections_take_safepoints(struct pi_recording *recording, struct pi_target *target,
				    const struct pi_safepoint *found, size_t count);

#endif
