/* events.h: the parts of JProf that follow the JVM's events, and what they ask of each other. */
#ifndef PI_JPROF_EVENTS_H
#define PI_JPROF_EVENTS_H

#include "jprof/agent/events/paths.h"

/* `objects` must act before the calls are written, and `jinsight` after. */
extern const struct pi_jprof_part pi_jprof_objects, pi_jprof_jinsight, pi_jprof_sampling,
	pi_jprof_collections, pi_jprof_locks;

/* An allocation that SCS is to count as so many bytes. */
void pi_sampling_add_object(JNIEnv *jni, jthread thread, const char *class, uint64_t size,
			    uint64_t bytes);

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
