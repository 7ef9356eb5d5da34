/* retransform.h: passes the classes that are loaded through a hook, or puts them back. */
#ifndef PI_AGENT_JPROF_PROBES_RETRANSFORM_H
#define PI_AGENT_JPROF_PROBES_RETRANSFORM_H

#include "agent/jprof/agent.h"
#include "base/map.h"

struct pi_retransformer {
	jvmtiEnv *jvmti; /* whose ClassFileLoadHook it is */
	bool (*wants)(JNIEnv *jni, jobject loader, struct pi_utf name);
	void (*refused)(struct pi_utf name, const char *why);
	void (*prepare)(JNIEnv *jni, jclass class); /* optional; before a class gets probes */
	bool (*wants_class)(JNIEnv *jni, jclass class,
			    struct pi_utf name); /* in place of `wants` */
};

/* Turns the hook on or off first. Frames that are running stay as they are. */
void pi_retransform_loaded(JNIEnv *jni, const struct pi_retransformer *how, bool on);

/* Adds the hash of the name of each class that has a method on a platform thread's stack. */
void pi_list_running_classes(JNIEnv *jni, jvmtiEnv *jvmti, struct pi_map *hashes);

#endif
