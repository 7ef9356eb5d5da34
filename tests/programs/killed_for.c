/* killed_for CALL COMMAND...: runs the command under a filter that kills it for that call. */
#include <unistd.h>

#include "seccomp.h"

static const struct call {
	const char *name;
	int number;
} calls[] = {
	{ "bind", SYS_bind },
	{ "perf_event_open", SYS_perf_event_open },
	{ "process_vm_readv", SYS_process_vm_readv },
	{ "ptrace", SYS_ptrace },
	{ "reboot", SYS_reboot },
	{ "timer_create", SYS_timer_create },
	{ 0 },
};

int main(int argc, char **argv)
{
	const struct call *call = calls;

	CHECK(argc > 2);
	while (call->name && strcmp(call->name, argv[1]) != 0)
		call++;
	CHECK(call->name);
	filter_calls((int[]){ call->number, -1 }, SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW);
	CHECK(execvp(argv[2], argv + 2) == 0);
}
