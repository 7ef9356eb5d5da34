/* The native methods of com.ibm.perfutil.PerfUtil. */
#include <jni.h>
#include <perfutil.h>

#include "agent/perfutil/ptt.h"
#include "base/util.h"

#define METHOD(type, name, ...)                                       \
	JNIEXPORT type JNICALL Java_com_ibm_perfutil_PerfUtil_##name( \
		PI_UNUSED JNIEnv *env, PI_UNUSED jclass class, ##__VA_ARGS__)

#define FORWARD(type, name, call, ...)    \
	METHOD(type, name, ##__VA_ARGS__) \
	{                                 \
		return call;              \
	}

#define QUERY(name) FORWARD(jboolean, name, name() != 0)

QUERY(IsTprofSupported)
QUERY(IsEventTprofSupported)
QUERY(IsTprofActive)
QUERY(IsItraceSupported)
QUERY(IsRmssSupported)
QUERY(IsAiSupported)
QUERY(IsAiActive)
QUERY(IsCpiSupported)
QUERY(IsPttSupported)
QUERY(IsPttActive)
QUERY(IsPttActiveForCurrentProcess)
QUERY(IsCallstackSamplingSupported)
QUERY(IsEventCallstackSamplingSupported)
QUERY(IsCallstackSamplingActive)
QUERY(IsPerfCtrAccessSupported)
QUERY(IsPerfCtrEventAccessSupported)
QUERY(AreInterruptHooksSupported)
QUERY(AreInterruptsHooked)
QUERY(IsDispatchHookSupported)
QUERY(IsDispatcherHooked)
QUERY(IsVirtualMachine)
FORWARD(jboolean, IsPttActiveForProcess, IsPttActiveForProcess((UINT32)pid) != 0, jint pid)
FORWARD(jboolean, IsCallstackSamplingActiveForProcess,
	IsCallstackSamplingActiveForProcess((UINT32)pid) != 0, jint pid)
FORWARD(jlong, GetSystemAddressRangeStart, (jlong)GetSystemAddressRangeStart())
FORWARD(jint, PttTerminate, PttTerminate())
FORWARD(jlong, PttGetThreadTime, (jlong)PttGetThreadTime())

METHOD(jint, PttInit, jobjectArray metrics, jint mode)
{
	jsize count = metrics ? (*env)->GetArrayLength(env, metrics) : 0, taken = 0;
	jstring strings[PTT_MAX_METRICS];
	const char *names[PTT_MAX_METRICS] = { 0 };

	while (taken < count && taken < PTT_MAX_METRICS &&
	       (strings[taken] = (*env)->GetObjectArrayElement(env, metrics, taken)) &&
	       (names[taken] = (*env)->GetStringUTFChars(env, strings[taken], NULL)))
		taken++;

	jint result = PttInit(count, names, mode);
	while (taken-- > 0)
		(*env)->ReleaseStringUTFChars(env, strings[taken], names[taken]);
	return result;
}

METHOD(jint, PttGetThreadMetrics, jlongArray array)
{
	uint64_t values[PTT_MAX_METRICS];
	size_t count = 0, room = array ? (size_t)(*env)->GetArrayLength(env, array) : 0;
	jint result = pi_ptt_get_metrics(values, room, &count);

	if (result == PERFUTIL_SUCCESS && count > 0)
		(*env)->SetLongArrayRegion(env, array, 0, (jsize)count, (const jlong *)values);
	return result;
}
