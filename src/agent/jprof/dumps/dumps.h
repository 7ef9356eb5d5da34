/* dumps.h: JProf's heap dumps and VM dumps. */
#ifndef PI_AGENT_JPROF_DUMPS_DUMPS_H
#define PI_AGENT_JPROF_DUMPS_DUMPS_H

#include "agent/jprof/agent.h"

extern const struct pi_jprof_part pi_jprof_dumps;

/* For any thread that the JVM knows. A dump that fails leaves no file. */
PI_MUST_CHECK int pi_dump_heap(JNIEnv *jni, struct pi_err *err);
PI_MUST_CHECK int pi_dump_vm(JNIEnv *jni, struct pi_err *err);

/* Starts the thread for the options' peaks and valleys, if there are any, and ends an earlier
 * one. */
PI_MUST_CHECK int pi_dump_triggers_start(struct pi_err *err);
void pi_dump_triggers_stop(void);

#endif
