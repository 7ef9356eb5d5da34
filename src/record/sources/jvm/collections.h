/* collections.h: the pauses of each JVM's garbage collectors. */
#ifndef PI_RECORD_SOURCES_JVM_COLLECTIONS_H
#define PI_RECORD_SOURCES_JVM_COLLECTIONS_H

#include "record/core/targets.h"

/* Adds the pauses that have ended since the last round. */
void pi_collections_add(struct pi_recording *recording, struct pi_target *target);

#endif
