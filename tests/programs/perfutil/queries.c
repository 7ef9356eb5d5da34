/* queries [PID]: prints the answers of all 24 queries as JSON, and the reason for each no. */
#include <perfutil.h>
#include <pthread.h>
#include <unistd.h>

#include "../work.h"

#define PROMISED_STACK (128 * 1024)
#define ASK(name, ...) show(#name, (errno = EDOM, name(__VA_ARGS__)))

static void show(const char *name, int answer)
{
	CHECK(errno == EDOM);
	printf("\"%s\":%s,", name, answer ? "true" : "false");
	if (!answer && strstr(name, "Supported"))
		printf("\"why%s\":\"%s\",", name, PerfUtilLastError());
}

static void *ask_all(void *argument)
{
	UINT32 pid = argument ? (UINT32)strtoul(argument, NULL, 10) : (UINT32)getpid();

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
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	CHECK(pthread_attr_setstacksize(&attributes, PROMISED_STACK) == 0);
	CHECK(pthread_create(&thread, &attributes, ask_all, argc > 1 ? argv[1] : NULL) == 0);
	pthread_join(thread, NULL);
}
