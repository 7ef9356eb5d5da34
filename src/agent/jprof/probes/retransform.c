#include "agent/jprof/probes/retransform.h"

#include "agent/jprof/adaptive/tiers.h"

#define SPARE_REFERENCES 16

/* Of a deeper stack, the oldest frames are looked at, since they stay longest. */
#define MOST_FRAMES 1024

/* Sets *signature, for the caller to release, if it gives a name. */
static struct pi_utf name_of(jvmtiEnv *jvmti, jclass class, char **signature)
{
	*signature = NULL;
	if ((*jvmti)->GetClassSignature(jvmti, class, signature, NULL) || **signature != 'L')
		return pi_utf("");
	return (struct pi_utf){ *signature + 1, strlen(*signature) - 2 };
}

static bool is_candidate(JNIEnv *jni, const struct pi_retransformer *how, jclass class)
{
	jvmtiEnv *jvmti = how->jvmti;
	jboolean modifiable = false;
	jobject loader = NULL;
	char *signature;
	struct pi_utf name = name_of(jvmti, class, &signature);

	(*jvmti)->IsModifiableClass(jvmti, class, &modifiable);
	(*jvmti)->GetClassLoader(jvmti, class, &loader);

	bool wanted =
		modifiable && name.length > 0 &&
		(how->wants ? how->wants(jni, loader, name) : how->wants_class(jni, class, name));
	(*jni)->DeleteLocalRef(jni, loader);
	pi_jprof_release(jvmti, signature);
	return wanted;
}

/* One class that the JVM refuses fails the whole call, so halves are tried until it is alone. */
static void retransform(const struct pi_retransformer *how, const jclass *classes, jint count)
{
	jvmtiEnv *jvmti = how->jvmti;
	jvmtiError error = count > 0 ? (*jvmti)->RetransformClasses(jvmti, count, classes) : 0;
	char why[64], *signature;

	if (error && count > 1) {
		retransform(how, classes, count / 2);
		retransform(how, classes + count / 2, count - count / 2);
	} else if (error) {
		snprintf(why, sizeof(why), "the JVM did not retransform it (JVMTI error %d)",
			 error);
		how->refused(name_of(jvmti, *classes, &signature), why);
		pi_jprof_release(jvmti, signature);
	}
}

/* Global references, since -Xcheck:jni would warn of so many local ones in each class's event. */
static jint list_candidates(JNIEnv *jni, const struct pi_retransformer *how, jclass **classes)
{
	jvmtiEnv *jvmti = how->jvmti;
	jint count = 0, chosen = 0;

	if ((*jni)->PushLocalFrame(jni, SPARE_REFERENCES) < 0) {
		(*jni)->ExceptionClear(jni);
		return 0;
	}
	(*jvmti)->GetLoadedClasses(jvmti, &count, classes);
	(*jni)->EnsureLocalCapacity(jni, count + SPARE_REFERENCES);
	(*jni)->ExceptionClear(jni);
	for (jint i = 0; i < count; i++)
		if (is_candidate(jni, how, (*classes)[i]))
			chosen += ((*classes)[chosen] = (*jni)->NewGlobalRef(jni, (*classes)[i])) !=
				  NULL;
	(*jni)->PopLocalFrame(jni, NULL);
	return chosen;
}

void pi_retransform_loaded(JNIEnv *jni, const struct pi_retransformer *how, bool on)
{
	jvmtiEnv *jvmti = how->jvmti;
	jclass *classes = NULL;

	pi_jprof_enable(jvmti, JVMTI_EVENT_CLASS_FILE_LOAD_HOOK, on);

	jint count = list_candidates(jni, how, &classes);
	for (jint i = 0; i < count && on && how->prepare; i++)
		how->prepare(jni, classes[i]);
	retransform(how, classes, count);
	pi_jprof_tell("probes %s %d loaded classes", on ? "put into" : "taken out of", count);
	for (jint i = 0; i < count; i++)
		(*jni)->DeleteGlobalRef(jni, classes[i]);
	pi_jprof_release(jvmti, classes);
}

static void list_classes_of(JNIEnv *jni, jvmtiEnv *jvmti, jthread thread, struct pi_map *hashes)
{
	jvmtiFrameInfo frames[MOST_FRAMES];
	jint count;

	if ((*jvmti)->GetStackTrace(jvmti, thread, -MOST_FRAMES, MOST_FRAMES, frames, &count) &&
	    (*jvmti)->GetStackTrace(jvmti, thread, 0, MOST_FRAMES, frames, &count))
		return;
	for (jint i = 0; i < count; i++) {
		jclass class;
		char *signature;
		if ((*jvmti)->GetMethodDeclaringClass(jvmti, frames[i].method, &class))
			continue;
		(void)pi_map_put(hashes, pi_tiers_class_hash(name_of(jvmti, class, &signature)));
		pi_jprof_release(jvmti, signature);
		(*jni)->DeleteLocalRef(jni, class);
	}
}

void pi_list_running_classes(JNIEnv *jni, jvmtiEnv *jvmti, struct pi_map *hashes)
{
	jthread *threads = NULL;
	jint count = 0;

	if ((*jni)->PushLocalFrame(jni, SPARE_REFERENCES) < 0) {
		(*jni)->ExceptionClear(jni);
		return;
	}
	(*jvmti)->GetAllThreads(jvmti, &count, &threads);
	(*jni)->EnsureLocalCapacity(jni, count + SPARE_REFERENCES);
	(*jni)->ExceptionClear(jni);
	for (jint i = 0; i < count; i++)
		list_classes_of(jni, jvmti, threads[i], hashes);
	pi_jprof_release(jvmti, threads);
	(*jni)->PopLocalFrame(jni, NULL);
}
