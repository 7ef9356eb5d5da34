/* The native methods of com.ibm.perfutil.Trace. */
#include <jni.h>
#include <perfutil.h>
#include <string.h>

#include "base/util.h"
#include "protocol/swtrace/page.h"

/* Copying this much is cheaper than the second call into the JVM that pinning takes. */
#define SMALL_HOOK 1024

#define METHOD(type, name, ...)                                    \
	JNIEXPORT type JNICALL Java_com_ibm_perfutil_Trace_##name( \
		PI_UNUSED JNIEnv *env, PI_UNUSED jclass class, ##__VA_ARGS__)

#define FORWARD(type, name, call, ...)    \
	METHOD(type, name, ##__VA_ARGS__) \
	{                                 \
		return call;              \
	}

FORWARD(jint, SwtraceInit, TraceInit(size), jint size)
FORWARD(jint, SwtraceTerminate, TraceTerminate())
FORWARD(jint, SwtraceDiscard, TraceDiscard())
FORWARD(jint, SwtraceEnable, TraceEnable(major), jint major)
FORWARD(jint, SwtraceEnableMetrics, TraceEnableMetrics(major, metrics), jint major, jint metrics)
FORWARD(jint, SwtraceDisable, TraceDisable(major), jint major)
FORWARD(jint, SwtraceOn, TraceOn())
FORWARD(jint, SwtraceOff, TraceOff())
FORWARD(jint, SwtraceSuspend, TraceSuspend())
FORWARD(jint, SwtraceResume, TraceResume())
FORWARD(jboolean, IsSwtraceOn, IsTraceOn() != 0)
FORWARD(jboolean, IsSwtraceActive, IsTraceActive() != 0)
FORWARD(jint, SwtraceQueryMajor, TraceQueryMajor(major), jint major)
FORWARD(jint, SwtraceSetProfilerRate, SetProfilerRate(rate), jint rate)
FORWARD(jint, SwtraceWriteBufferToFile, TraceWriteBufferToFile(NULL))
FORWARD(jint, hookInt, (TraceHook)(major, minor, value), jint major, jint minor, jint value)
FORWARD(jstring, errorText, (*env)->NewStringUTF(env, PerfUtilErrorText(result)), jint result)
FORWARD(jobject, quietMajors,
	(*env)->NewDirectByteBuffer(env, (void *)PerfUtilQuietMajors, PI_MAJORS))

/* Makes a call with `text`: the array's bytes, which end in a NUL, or NULL for null. */
#define FORWARD_TEXT(name, call, ...)                                                         \
	METHOD(jint, name, __VA_ARGS__)                                                       \
	{                                                                                     \
		jbyte *bytes = array ? (*env)->GetByteArrayElements(env, array, NULL) : NULL; \
		const char *text = (const char *)bytes;                                       \
		jint result = array && !bytes ? PERFUTIL_ERROR_NO_SPACE : call;               \
		if (bytes)                                                                    \
			(*env)->ReleaseByteArrayElements(env, array, bytes, JNI_ABORT);       \
		return result;                                                                \
	}

FORWARD_TEXT(init, TraceInitMode(size, mode, text), jint size, jint mode, jbyteArray array)
FORWARD_TEXT(setEvent, SetProfilerEvent(text, count), jbyteArray array, jint count)
FORWARD_TEXT(save, TraceWriteBufferToFile(text), jbyteArray array)

/* Java has checked the length against the array. */
METHOD(jint, hookBuf, jint major, jint minor, jint length, jbyteArray array)
{
	if (length <= SMALL_HOOK) {
		jbyte copy[SMALL_HOOK];
		(*env)->GetByteArrayRegion(env, array, 0, length, copy);
		return (TraceHookBuf)(major, minor, length, copy);
	}

	void *bytes = (*env)->GetPrimitiveArrayCritical(env, array, NULL);
	if (!bytes)
		return PERFUTIL_ERROR_NO_SPACE;

	jint result = (TraceHookBuf)(major, minor, length, bytes);
	(*env)->ReleasePrimitiveArrayCritical(env, array, bytes, JNI_ABORT);
	return result;
}

METHOD(jbyteArray, lastErrorBytes)
{
	const char *message = PerfUtilLastError();
	jsize length = (jsize)strlen(message);
	jbyteArray array = (*env)->NewByteArray(env, length);

	if (array)
		(*env)->SetByteArrayRegion(env, array, 0, length, (const jbyte *)message);
	return array;
}
