/* native_slot.h: where HotSpot keeps the function of a native method. JVMTI tells of a binding only
 * as it is made, so this is the way to those that were made before a late attach. */
#ifndef PI_AGENT_JPROF_PROBES_NATIVE_SLOT_H
#define PI_AGENT_JPROF_PROBES_NATIVE_SLOT_H

#include "agent/jprof/agent.h"

/* Learns the place from the methods of Natives.java. False if this JVM is built otherwise. */
bool pi_native_slot_learn(jvmtiEnv *jvmti, JNIEnv *jni);

/* NULL if the method is not bound yet. Its class must be held. */
void *_Atomic *pi_native_slot(jmethodID method);

#endif
