/* management.h: HotSpot's own dumps. These call the natives behind its management beans directly,
 * so they load no class and run no Java code. The caller lets no two run at once. */
#ifndef PI_AGENT_JPROF_DUMPS_MANAGEMENT_H
#define PI_AGENT_JPROF_DUMPS_MANAGEMENT_H

#include "agent/jprof/agent.h"

/* Call this before the other functions. It may be called again. */
PI_MUST_CHECK int pi_management_open(struct pi_err *err);

/* Writes the live objects to a new HPROF file. */
PI_MUST_CHECK int pi_management_dump_heap(JNIEnv *jni, const char *path, struct pi_err *err);

/* Runs a command of jcmd. The caller frees *text. */
PI_MUST_CHECK int pi_management_run(JNIEnv *jni, const char *command, char **text,
				    struct pi_err *err);

/* What GC.class_histogram says of the live objects. The caller frees *text. */
PI_MUST_CHECK int pi_management_count_objects(JNIEnv *jni, char **text, struct pi_err *err);

/* In bytes. For a thread that the JVM knows. */
uint64_t pi_management_heap_use(void);
uint64_t pi_management_heap_limit(void);

#endif
