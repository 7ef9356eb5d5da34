/* retransform.h: passes the classes that are loaded through a hook, or puts them back. */
#ifndef PI_JPROF_RETRANSFORM_H
#define PI_JPROF_RETRANSFORM_H

#include "jprof/agent/agent.h"

struct pi_retransformer {
	jvmtiEnv *jvmti; /* whose ClassFileLoadHook it is */
	bool (*wants)(JNIEnv *jni, jobject loader, struct pi_utf name);
	void (*refused)(struct pi_utf name, const char *why);
	void (*prepare)(JNIEnv *jni, jclass class); /* optional; before a class gets probes */
};

/* Turns the hook on or off first. Frames that are running stay as they are. */
void pi_retransform_loaded(JNIEnv *jni, const struct pi_retransformer *how, bool on);

#endif
