/* jdk21.h: what JNI and JVMTI gained with virtual threads. It is declared here by the numbers of
 * their specifications, so that the headers of an older JDK build the same library. */
#ifndef PI_AGENT_JVMTI_JDK21_H
#define PI_AGENT_JVMTI_JDK21_H

#include <jvmti.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define PI_EVENT_VIRTUAL_THREAD_END ((jvmtiEvent)88)

/* Adds can_support_virtual_threads. If the JVM refuses it, nothing else here may be used. */
static inline bool pi_java_admit_virtual_threads(jvmtiEnv *jvmti)
{
	const unsigned bit = 44;
	jvmtiCapabilities wanted = { 0 };

	((uint8_t *)&wanted)[bit / 8] = 1 << bit % 8;
	return (*jvmti)->AddCapabilities(jvmti, &wanted) == JVMTI_ERROR_NONE;
}

/* Sets the callbacks again, with ThreadEnd serving as VirtualThreadEnd too. */
static inline bool pi_java_share_thread_end(jvmtiEnv *jvmti, const jvmtiEventCallbacks *callbacks)
{
	const unsigned slot = PI_EVENT_VIRTUAL_THREAD_END - JVMTI_MIN_EVENT_TYPE_VAL;
	union {
		jvmtiEventThreadEnd
			slots[PI_EVENT_VIRTUAL_THREAD_END - JVMTI_MIN_EVENT_TYPE_VAL + 1];
		jvmtiEventCallbacks named;
	} all = { { 0 } };

	memcpy(&all, callbacks, sizeof(*callbacks));
	all.slots[slot] = callbacks->ThreadEnd;
	return (*jvmti)->SetEventCallbacks(jvmti, &all.named, sizeof(all)) == JVMTI_ERROR_NONE;
}

static inline bool pi_java_is_virtual(JNIEnv *jni, jthread thread)
{
	typedef jboolean JNICALL is_virtual_thread(JNIEnv *, jobject);
	const unsigned slot = 234;

	return ((is_virtual_thread *const *)*jni)[slot](jni, thread);
}

#endif
