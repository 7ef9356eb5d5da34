#include "agent/jprof/probes/native_slot.h"

#include "agent/jprof/probes/probes.h"

/* Up to this release, a jmethodID is the address of a pointer to a Method. */
#define LAST_KNOWN_RELEASE 25

/* The function follows the Method, which has 11 to 13 words. */
#define LARGEST_METHOD_WORDS 16

static size_t place;
static void *unbound; /* what throws UnsatisfiedLinkError */

static void *_Atomic *words_of(jmethodID method)
{
	return *(void *_Atomic *const *)method;
}

static bool is_known_hotspot(jvmtiEnv *jvmti)
{
	jint version = 0;
	char *name = NULL;

	(*jvmti)->GetVersionNumber(jvmti, &version);
	(*jvmti)->GetSystemProperty(jvmti, "java.vm.name", &name);

	bool is_hotspot = name && (strstr(name, "OpenJDK") || strstr(name, "HotSpot"));
	pi_jprof_release(jvmti, name);
	return is_hotspot && (version & JVMTI_VERSION_MASK_MAJOR) >> JVMTI_VERSION_SHIFT_MAJOR <=
				     LAST_KNOWN_RELEASE;
}

bool pi_native_slot_learn(jvmtiEnv *jvmti, JNIEnv *jni)
{
	jclass class = is_known_hotspot(jvmti) ? (*jni)->FindClass(jni, PI_NATIVES_CLASS) : NULL;
	jmethodID idle = class ? (*jni)->GetStaticMethodID(jni, class, "unbound", "()V") : NULL;

	place = 0;
	for (size_t i = 0; idle && i < pi_probe_native_count; i++) {
		const JNINativeMethod *known = &pi_probe_natives[i];
		jmethodID method =
			(*jni)->GetStaticMethodID(jni, class, known->name, known->signature);
		while (i == 0 && place < LARGEST_METHOD_WORDS &&
		       words_of(method)[place] != known->fnPtr)
			place++;
		if (words_of(method)[place] != known->fnPtr)
			return false;
	}
	(*jni)->ExceptionClear(jni);
	unbound = idle ? words_of(idle)[place] : NULL;
	return idle != NULL;
}

void *_Atomic *pi_native_slot(jmethodID method)
{
	void *_Atomic *slot = &words_of(method)[place];

	return *slot == unbound ? NULL : slot;
}
