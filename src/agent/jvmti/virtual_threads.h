/* virtual_threads.h: what JVMTI reports of virtual threads only through HotSpot's extensions, or
 * not at all. */
#ifndef PI_AGENT_JVMTI_VIRTUAL_THREADS_H
#define PI_AGENT_JVMTI_VIRTUAL_THREADS_H

#include "agent/jvmti/subscribers.h"

/* Sets the hooks, or with NULL takes them away. Before JDK 21 it does nothing. */
void pi_virtual_threads_follow(jvmtiEnv *jvmti, JNIEnv *jni, pi_mount_hook *on_mount,
			       pi_mount_hook *on_unmount);

/* The one that runs on a carrier, or NULL. */
jthread pi_virtual_thread_on(jthread carrier);

/* From JDK 24 on, one that holds a monitor can unmount, and JVMTI does not name it as the owner. So
 * each is noted as it mounts, and its fast locks whenever it may be about to unmount. */
void pi_virtual_threads_note(JNIEnv *jni, jthread self);
void pi_virtual_threads_note_locks(JNIEnv *jni, jthread self);
jthread pi_virtual_thread_numbered(JNIEnv *jni, uint64_t number);
jthread pi_virtual_thread_holding(JNIEnv *jni, uint64_t object);
void pi_virtual_threads_forget(JNIEnv *jni);

#endif
