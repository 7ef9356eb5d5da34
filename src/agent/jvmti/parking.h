/* parking.h: how threads wait for the locks of java.util.concurrent. */
#ifndef PI_AGENT_JVMTI_PARKING_H
#define PI_AGENT_JVMTI_PARKING_H

#include "agent/jvmti/subscribers.h"

typedef void JNICALL pi_park_function(JNIEnv *jni, jobject unsafe, jboolean absolute, jlong time);

/* Puts a function in place of Unsafe.park(). The environment has the callback below. */
bool pi_parking_divert(jvmtiEnv *jvmti, JNIEnv *jni, pi_park_function *to);
void pi_parking_restore(JNIEnv *jni);
void JNICALL pi_parking_on_bind(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jmethodID method,
				void *address, void **replacement);

/* The JVM's own. */
pi_park_function pi_parking_go_on;

/* What the thread parks for, if that is a lock. NULL if it waits for work or for a result. */
jobject pi_parking_lock_of(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread);

/* NULL for a lock that is free, is shared, or does not tell. */
jthread pi_parking_owner_of(JNIEnv *jni, jobject lock);

#endif
