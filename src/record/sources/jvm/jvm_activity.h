/* jvm_activity.h: the parts of the event `jvm` that are no counters. */
#ifndef PI_RECORD_SOURCES_JVM_JVM_ACTIVITY_H
#define PI_RECORD_SOURCES_JVM_JVM_ACTIVITY_H

#include "record/core/targets.h"
#include "unwind/hotspot/activity/code_cache.h"

extern const struct pi_event_source pi_compilations_source;

/* Of one JVM. Zero it first. */
struct pi_jvm_activity {
	struct pi_compilations compilations;
	uint64_t read_ns; /* its safepoints */
	uint64_t wait_ns; /* until they should be read again; 0 if there is no hurry */
};

void pi_jvm_add_safepoints(struct pi_recording *recording, struct pi_target *target,
			   struct pi_jvm_activity *activity);

/* `counted` is the JVM's own total. */
void pi_jvm_add_compilations(struct pi_recording *recording, struct pi_target *target,
			     struct pi_jvm_activity *activity, uint64_t counted, bool is_last);

#endif
