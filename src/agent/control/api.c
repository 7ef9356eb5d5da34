/* pinspect.h, and the natives of com.ibm.perfutil.Recording. */
#include <pinspect.h>
#include <pthread.h>

#include "agent/control/recorder.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct pi_own_recorder recorder;
static struct pi_err failure;

PI_EXPORT int pinspect_start(const char *const *options)
{
	pthread_mutex_lock(&lock);

	int rc =
		pi_own_recorder_start(&recorder, options ?: (const char *[]){ NULL }, -1, &failure);
	pthread_mutex_unlock(&lock);
	return rc < 0 ? -1 : 0;
}

PI_EXPORT int pinspect_stop(void)
{
	pthread_mutex_lock(&lock);

	int rc = pi_own_recorder_stop(&recorder, &failure);
	pthread_mutex_unlock(&lock);
	return rc < 0 ? -1 : 0;
}

PI_EXPORT const char *pinspect_error(void)
{
	return failure.msg;
}

#define NATIVE(name) Java_com_ibm_perfutil_Recording_##name
PI_EXPORT jstring NATIVE(begin)(JNIEnv *jni, jclass class, jbyteArray options);
PI_EXPORT jstring NATIVE(end)(JNIEnv *jni, jclass class);

/* Each option ends with a NUL. Both return the failure, or null. */
jstring NATIVE(begin)(JNIEnv *jni, jclass class PI_UNUSED, jbyteArray options)
{
	jsize size = (*jni)->GetArrayLength(jni, options);
	PI_CLEANUP(free) char *text = calloc((size_t)size + 1, 1);
	PI_CLEANUP(free) const char **words = calloc((size_t)size + 1, sizeof(*words));

	if (!text || !words)
		return (*jni)->NewStringUTF(jni, "out of memory");
	(*jni)->GetByteArrayRegion(jni, options, 0, size, (jbyte *)text);
	for (size_t at = 0, count = 0; at < (size_t)size; at += strlen(text + at) + 1)
		words[count++] = text + at;
	return pinspect_start(words) == 0 ? NULL : (*jni)->NewStringUTF(jni, pinspect_error());
}

jstring NATIVE(end)(JNIEnv *jni, jclass class PI_UNUSED)
{
	return pinspect_stop() == 0 ? NULL : (*jni)->NewStringUTF(jni, pinspect_error());
}
