/* collections.h: the pauses of each JVM's garbage collectors. */
#ifndef PI_COLLECTIONS_H
#define PI_COLLECTIONS_H

#include "recorder/subjects.h"

/* Adds those that have ended since the last round. */
void pi_collections_add(struct pi_recorder *recorder, struct pi_subject *subject);

#endif
