/* mounts.h: the events by which HotSpot tells that a virtual thread gets or leaves a carrier. */
#ifndef PI_AGENT_JVMTI_MOUNTS_H
#define PI_AGENT_JVMTI_MOUNTS_H

#include <jvmti.h>
#include <stdbool.h>

typedef void JNICALL pi_mount_hook(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread);

/* Sets the hooks, or with NULL takes them away. They slow every switch of a virtual thread. False
 * if the JVM lacks or refuses either event. */
bool pi_java_follow_mounts(jvmtiEnv *jvmti, pi_mount_hook *on_mount, pi_mount_hook *on_unmount);

/* Of one of the JVM's extensions. */
void pi_java_release_parameters(jvmtiEnv *jvmti, jvmtiParamInfo *parameters, jint count);

#endif
