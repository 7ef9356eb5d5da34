/* queries [PID]: prints the answers of all 24 queries as JSON, and the reason for each no. */
#include <perfutil.h>
#include <unistd.h>

#include "../work.h"

#define ASK(name, ...) show(#name, (errno = EDOM, name(__VA_ARGS__)))

static void show(const char *name, int answer)
{
	CHECK(errno == EDOM);
	printf("\"%s\":%s,", name, answer ? "true" : "false");
	if (!answer && strstr(name, "Supported"))
		printf("\"why%s\":\"%s\",", name, PerfUtilLastError());
}

int main(int argc, char **argv)
{
	UINT32 pid = argc > 1 ? (UINT32)strtoul(argv[1], NULL, 10) : (UINT32)getpid();

	putchar('{');
	ASK(IsTprofSupported);
	ASK(IsEventTprofSupported);
	ASK(IsTprofActive);
	ASK(IsItraceSupported);
	ASK(IsRmssSupported);
	ASK(IsAiSupported);
	ASK(IsAiActive);
	ASK(IsCpiSupported);
	ASK(IsPttSupported);
	ASK(IsPttActive);
	ASK(IsPttActiveForCurrentProcess);
	ASK(IsPttActiveForProcess, pid);
	ASK(IsCallstackSamplingSupported);
	ASK(IsEventCallstackSamplingSupported);
	ASK(IsCallstackSamplingActive);
	ASK(IsCallstackSamplingActiveForProcess, pid);
	ASK(IsPerfCtrAccessSupported);
	ASK(IsPerfCtrEventAccessSupported);
	ASK(AreInterruptHooksSupported);
	ASK(AreInterruptsHooked);
	ASK(IsDispatchHookSupported);
	ASK(IsDispatcherHooked);
	ASK(IsVirtualMachine);
	printf("\"GetSystemAddressRangeStart\":\"%p\"}\n", GetSystemAddressRangeStart());
}
