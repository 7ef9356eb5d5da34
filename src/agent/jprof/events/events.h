/* events.h: the parts of JProf that follow the JVM's events, and what they ask of each other. */
#ifndef PI_AGENT_JPROF_EVENTS_EVENTS_H
#define PI_AGENT_JPROF_EVENTS_EVENTS_H

#include "agent/jprof/events/paths.h"
#include "agent/jvmti/allocations.h"

/* `objects` must act before the calls are written, and `jinsight` after. */
extern const struct pi_jprof_part pi_jprof_objects, pi_jprof_jinsight, pi_jprof_sampling,
	pi_jprof_collections, pi_jprof_locks;

/* Listens for OBJECTINFO or SCS, with a NULL hook until their start. */
PI_MUST_CHECK int pi_objects_listen(enum pi_subscriber subscriber, uint64_t interval,
				    pi_allocation_hook *hook, struct pi_err *err);

/* Returns the class's name, unless MINALLOC or OBJECTCLASSES leave the object out. */
bool pi_objects_select(const struct pi_allocation *allocation, char name[PI_CLASS_NAME_SIZE]);

/* What OBJECTINFO had counted at the latest flush or end, or NULL. */
const pi_object_counts *pi_objects_counted(void);

/* Under JINSIGHT a count's node is one of this tree: a thread's id, and then ids of methods. */
size_t pi_objects_path(uint32_t node, uint32_t *labels, size_t room);

void pi_jinsight_step(const struct pi_call_thread *thread, const struct pi_call_method *method,
		      uint64_t ticks, bool enters);

enum pi_jlm_command {
	PI_JLM_START,
	PI_JLM_START_LITE,
	PI_JLM_DUMP,
	PI_JLM_DUMP_AND_RESET,
	PI_JLM_RESET,
	PI_JLM_STOP,
};

PI_MUST_CHECK int pi_jlm_run(JNIEnv *jni, enum pi_jlm_command command, struct pi_err *err);

#endif
