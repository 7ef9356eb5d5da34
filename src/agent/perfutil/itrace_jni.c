/* The Itrace methods of com.ibm.perfutil.Trace. */
#include <jni.h>
#include <perfutil.h>

#include "base/util.h"

#define METHOD(name, ...)                                          \
	JNIEXPORT jint JNICALL Java_com_ibm_perfutil_Trace_##name( \
		PI_UNUSED JNIEnv *env, PI_UNUSED jclass class, ##__VA_ARGS__)

#define FORWARD(name, call, ...)    \
	METHOD(name, ##__VA_ARGS__) \
	{                           \
		return call;        \
	}

FORWARD(ItraceInit, ITraceInit())
FORWARD(ItraceTerminate, ITraceTerminate())
FORWARD(ItraceEnableAll, ITraceEnableAll())
FORWARD(ItraceEnableCurrent, ITraceEnableCurrent())
FORWARD(ItraceEnableThread, ITraceEnableThread())
FORWARD(ItraceEnablePid, ITraceEnablePid(pid), jint pid)
FORWARD(ItraceEnableGreater, ITraceEnableGreater(first), jint first)
FORWARD(ItraceEnableRange, ITraceEnableRange(first, last), jint first, jint last)
FORWARD(ItraceDisable, ITraceDisable())
FORWARD(ItraceOn, ITraceOn())
FORWARD(ItraceOff, ITraceOff())
FORWARD(ItraceSetSkipCount, ITraceSetSkipCount(count), jint count)

METHOD(ItraceEnableList, jintArray array, jint count)
{
	jint pids[ITRACE_MAX_PIDS];

	if (!array || count < 0 || count > ITRACE_MAX_PIDS ||
	    count > (*env)->GetArrayLength(env, array))
		return ITraceEnableList(NULL, 0);
	(*env)->GetIntArrayRegion(env, array, 0, count, pids);
	return ITraceEnableList(pids, count);
}
