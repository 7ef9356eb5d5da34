/* stacks.h: the Java frames of this JVM's threads, for JProf's logs. The unwinder runs in the
 * program for that. JVMTI gives the stacks that it cannot: of virtual threads, of another thread
 * that runs, of one that is near its stack's end, and any that does not come out whole. */
#ifndef PI_AGENT_JPROF_EVENTS_STACKS_H
#define PI_AGENT_JPROF_EVENTS_STACKS_H

#include "agent/jvmti/subscribers.h"

/* Innermost first, each as in "M:java/lang/Thread.run()V". Equal texts are one lasting string. */
typedef PI_VECTOR(const char *) pi_java_stack;

#define PI_METHOD_TYPE_SIZE 2

/* Call this before the other functions. */
void pi_stacks_start(JNIEnv *jni, enum pi_subscriber subscriber);

/* As pi_java_thread_id(), or an id of that other kind where we may not read the JVM's. */
uint32_t pi_stacks_thread_id(JNIEnv *jni, jthread thread);

/* Of the calling thread, which is `self`. The caller frees the items. */
pi_java_stack pi_stack_here(jvmtiEnv *jvmti, JNIEnv *jni, jthread self);

/* Of another thread. `tid` is that id. */
pi_java_stack pi_stack_of(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, uint32_t tid);

/* The last one closes the unwinder's files and frees its memory. Late stacks come from JVMTI. */
void pi_stacks_stop(enum pi_subscriber subscriber);

#endif
