/* java.h: small services on top of JNI and JVMTI. None leaves an exception pending. */
#ifndef PI_AGENT_JVMTI_JAVA_H
#define PI_AGENT_JVMTI_JAVA_H

#include <jvmti.h>
#include <stdbool.h>
#include <stdint.h>

#include "agent/jvmti/jdk21.h"
#include "agent/jvmti/mounts.h"
#include "base/buffer.h"
#include "format/annotations.h"

#define PI_UNUSED __attribute__((unused))

/* Longer names are cut. */
#define PI_CLASS_NAME_SIZE 512

/* The bytes of a class that was built with the probes. */
#define PI_EMBED_CLASS(symbol, class)                                                 \
	__asm__(".pushsection .rodata\n" #symbol ":\n"                                \
		".incbin \"" PI_PROBE_FOLDER "/" class ".class\"\n" #symbol "_end:\n" \
						       ".popsection");                \
	extern const char symbol[] __attribute__((visibility("hidden")));             \
	extern const char symbol##_end[] __attribute__((visibility("hidden")))

enum pi_spelling {
	PI_AS_IN_SOURCE, /* java.lang.String, char[] */
	PI_AS_IN_JPROF,	 /* java/lang/String, CHAR[] */
};

void pi_java_class_name(jvmtiEnv *jvmti, jclass class, enum pi_spelling spelling,
			char name[PI_CLASS_NAME_SIZE]);
void pi_java_type_of(jvmtiEnv *jvmti, JNIEnv *jni, jobject object, enum pi_spelling spelling,
		     char name[PI_CLASS_NAME_SIZE]);

/* Makes *jvmti if it is NULL, and adds the capabilities and callbacks. Enables no event. */
jvmtiError pi_java_environment(JavaVM *vm, jvmtiEnv **jvmti, const jvmtiCapabilities *capabilities,
			       const jvmtiEventCallbacks *callbacks);

struct pi_java_frames {
	jvmtiFrameInfo *items; /* innermost first; the caller frees them */
	jint depth;
};

/* A whole stack as JVMTI gives it. NULL is the calling thread; another one stops for it. */
struct pi_java_frames pi_java_frames_of(jvmtiEnv *jvmti, jthread thread);

struct pi_stack_bounds {
	uint64_t low, high;
};

/* Of the calling thread, or of its carrier. Zeros if they are unknown. */
struct pi_stack_bounds pi_java_stack_bounds(void);

/* A global reference, or NULL. */
jclass pi_java_class(JNIEnv *jni, const char *name);

/* NULL if there is no such field. */
jfieldID pi_java_field(JNIEnv *jni, const char *class, const char *name, const char *type);

/* Whether its classes can call that one. It may run the loader's code, and tags the loader. */
bool pi_java_loader_gives(jvmtiEnv *jvmti, JNIEnv *jni, jobject loader, jclass probe);

/* Gives a ClassFileLoadHook's result. False when memory is out. */
bool pi_java_replace_class(jvmtiEnv *jvmti, const struct pi_buffer *class, jint *size,
			   unsigned char **bytes);

/* Calls a function that may register natives of the JDK's classes. False if it could not. */
bool pi_java_as_boot_code(JNIEnv *jni, void (*function)(JNIEnv *));

/* Runs the function on a daemon thread outside the program's thread groups. */
bool pi_java_start_thread(jvmtiEnv *jvmti, JNIEnv *jni, jvmtiStartFunction function,
			  void *argument);

/* Call this before the next three, and not in an event: it may run a class loader. */
void pi_java_prepare(JNIEnv *jni);

/* What Thread.threadId() gives. */
uint64_t pi_java_number_of(JNIEnv *jni, jthread thread);

/* The address of the JVM's JavaThread; 0 for a virtual thread. */
uint64_t pi_java_address_of(JNIEnv *jni, jthread thread);

/* The JavaThread of the caller or its carrier. 0 until a platform thread has learnt it. */
uint64_t pi_java_own_address(JNIEnv *jni);
void pi_java_learn_own_address(jvmtiEnv *jvmti, JNIEnv *jni);

/* The system's id of a thread, or one that no thread of the system has if it is virtual. */
unsigned pi_java_thread_id(JNIEnv *jni, jthread thread);

/* Such as 17; 1 for JDK 8. */
static inline int pi_java_version(jvmtiEnv *jvmti)
{
	jint version = 0;

	(*jvmti)->GetVersionNumber(jvmti, &version);
	return (version & JVMTI_VERSION_MASK_MAJOR) >> JVMTI_VERSION_SHIFT_MAJOR;
}

#endif
