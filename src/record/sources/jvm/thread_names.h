/* thread_names.h: gives a JVM's threads the names that Java has for them. */
#ifndef PI_RECORD_SOURCES_JVM_THREAD_NAMES_H
#define PI_RECORD_SOURCES_JVM_THREAD_NAMES_H

#include "record/core/targets.h"

/* Before each record of the thread. If its name in Java becomes known, it must be announced anew.
 */
void pi_thread_names_update(struct pi_recording *recording, struct pi_target *target, uint32_t tid,
			    struct pi_thread *thread);

#endif
