/* small_stack BYTES: makes every call of perfutil.h on such a stack, and prints each result. */
#include <perfutil.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static struct {
	const char *call;
	long result;
} made[128];
static int count;

static void keep(const char *call, long result)
{
	made[count].call = call;
	made[count++].result = result;
}

#define CALL(call) keep(#call, (long)(call))

static void trace(void)
{
	CALL(IsTraceOn());
	CALL(TraceInitMode(0, TRACE_MODE_STREAM, "stream.data"));
	CALL(TraceOn());
	CALL(TraceOff());
	CALL(TraceInit(0));
	CALL(TraceEnable(200));
	CALL(TraceEnableMetrics(201, TRACE_METRIC_CPU_TIME));
	CALL(TraceEnable(MAJOR_TPROF));
	CALL(SetProfilerEvent("page-faults", 0));
	CALL(SetProfilerRate(200));
	CALL(TraceOn());
	CALL(TraceDiscard());
	CALL(TraceHook(200, 1, 2));
	CALL(TraceHookBuf(201, 1, 2, "hi"));
	CALL(IsTraceActive());
	CALL(TraceQueryMajor(200));
	CALL(TraceSuspend());
	CALL(TraceResume());
	CALL(TraceDisable(MAJOR_TPROF));
	CALL(TraceOff());
}

static void instructions(void)
{
	int self = getpid();

	CALL(ITraceInit());
	CALL(ITraceEnableAll());
	CALL(ITraceEnableGreater(1));
	CALL(ITraceEnableRange(1, 2));
	CALL(ITraceEnablePid(self));
	CALL(ITraceEnableList(&self, 1));
	CALL(ITraceEnableCurrent());
	CALL(ITraceDisable());
	CALL(ITraceEnableThread());
	CALL(ITraceSetSkipCount(1));
	CALL(ITraceOn());
	CALL(ITraceOff());
	CALL(TraceWriteBufferToFile(NULL));
	CALL(ITraceTerminate());
	CALL(TraceTerminate());
}

static void queries(void)
{
	CALL(IsTprofSupported());
	CALL(IsEventTprofSupported());
	CALL(IsTprofActive());
	CALL(IsItraceSupported());
	CALL(IsRmssSupported());
	CALL(IsAiSupported());
	CALL(IsAiActive());
	CALL(IsCpiSupported());
	CALL(IsPttSupported());
	CALL(IsPttActive());
	CALL(IsPttActiveForCurrentProcess());
	CALL(IsPttActiveForProcess(1));
	CALL(IsCallstackSamplingSupported());
	CALL(IsEventCallstackSamplingSupported());
	CALL(IsCallstackSamplingActive());
	CALL(IsCallstackSamplingActiveForProcess(1));
	CALL(IsPerfCtrAccessSupported());
	CALL(IsPerfCtrEventAccessSupported());
	CALL(AreInterruptHooksSupported());
	CALL(AreInterruptsHooked());
	CALL(IsDispatchHookSupported());
	CALL(IsDispatcherHooked());
	CALL(IsVirtualMachine());
	CALL(GetSystemAddressRangeStart());
}

static void measure(void)
{
	static const char *const events[] = { "page-faults" }, *const command[] = { "true", NULL };
	PerfCtrSet *set = NULL;
	PerfCtrValue value;
	CpiData cpi;
	AiCounters ai;
	RmssResult rmss;
	uint64_t metric;

	CALL(PerfCtrEventName(0) != NULL);
	CALL(PerfCtrOpen(1, events, PERFUTIL_MODE_PERMITTED, &set));
	CALL(PerfCtrStart(set));
	CALL(PerfCtrStop(set));
	CALL(PerfCtrRead(set, &value));
	CALL(PerfCtrReset(set));
	CALL(PerfCtrClose(set));
	CALL(CpiInit(CPI_SCOPE_THREAD, PERFUTIL_MODE_PERMITTED));
	CALL(CpiStart());
	CALL(CpiGet(ALL_PROCESSORS, &cpi));
	CALL(CpiTerminate());
	CALL(PttGetThreadTime() > 0);
	CALL(PttInit(1, events, PERFUTIL_MODE_PERMITTED));
	CALL(PttGetThreadMetrics(&metric));
	CALL(PttTerminate());
	CALL(AiInit());
	CALL(AiGetCounters(ALL_PROCESSORS, &ai));
	CALL(AiTerminate());
	CALL(RmssEvict("."));
	CALL(RmssRun(command, 0, &rmss));
	CALL(RmssEvict(NULL));
	CALL(*PerfUtilLastError());
	CALL(*PerfUtilErrorText(PERFUTIL_SUCCESS));
}

static void *make_calls(void *unused)
{
	/* A caller has frames of its own. */
	volatile char used[4096];

	used[0] = 0;
	trace();
	instructions();
	queries();
	measure();
	return used[0] ? NULL : unused;
}

int main(int argc, char **argv)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	if (argc != 2 || pthread_attr_setstacksize(&attributes, strtoul(argv[1], NULL, 10)) != 0 ||
	    pthread_create(&thread, &attributes, make_calls, NULL) != 0 ||
	    pthread_join(thread, NULL) != 0)
		return 1;
	for (int i = 0; i < count; i++)
		printf("%s = %ld\n", made[i].call, made[i].result);
	return 0;
}
