/* probes.h: puts the probes of `record` into classes, and takes them out again. */
#ifndef PI_AGENT_JVM_EVENTS_PROBES_H
#define PI_AGENT_JVM_EVENTS_PROBES_H

#include "agent/jvm_events/events.h"
#include "classfile/rewrite.h"

/* A class in java.lang, which all modules and loaders see. */
struct pi_probe_class {
	const char *name, *bytes, *end;
	const JNINativeMethod *natives;
	jint native_count;
	jclass class; /* once it is defined */
};

/* What one kind of probes needs. */
struct pi_probe_user {
	enum pi_jvm_source source;
	const struct pi_probe_class *class; /* that its probes call */
	/* Defines its class, with pi_probes_define_class(). */
	bool (*start)(JNIEnv *jni, jvmtiEnv *jvmti);
	/* Is shown each class that is or gets loaded. May be NULL. */
	void (*on_class)(JNIEnv *jni, jclass class, struct pi_utf name);
	/* Whether a class that is loaded already may have a method to choose. */
	bool (*wants)(JNIEnv *jni, jclass class, struct pi_utf name);
	bool (*choose)(const struct pi_class *class, const struct pi_class_method *method,
		       struct pi_probes *probes);
	void (*tick)(JNIEnv *jni, uint64_t elapsed_ns);
	void (*stop)(JNIEnv *jni); /* may be NULL */
};

extern const struct pi_probe_user pi_exception_probes, pi_task_probes;

bool pi_probes_define_class(JNIEnv *jni, struct pi_probe_class *class);

/* Before the JVM has compiled anything, this makes probes cheap to put in. */
void pi_record_probes_open(JavaVM *vm);
void pi_record_probes_start(JNIEnv *jni);
void pi_record_probes_tick(JNIEnv *jni, uint64_t elapsed_ns);
void pi_record_probes_stop(JNIEnv *jni);

#endif
