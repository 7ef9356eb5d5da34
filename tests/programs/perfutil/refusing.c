/* refusing CALL,... COMMAND...: runs the command with those system calls refused. */
#include <unistd.h>

#include "../seccomp.h"

#define CALL(name)                \
	{                         \
#name, SYS_##name \
	}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		int number;
	} known[] = { CALL(perf_event_open), CALL(timer_create), CALL(clock_gettime),
		      CALL(process_vm_readv) };
	int calls[8], count = 0;

	CHECK(argc > 2);
	for (size_t i = 0; i < sizeof(known) / sizeof(*known); i++)
		if (strstr(argv[1], known[i].name))
			calls[count++] = known[i].number;
	calls[count] = -1;
	filter_calls(calls, SECCOMP_RET_ERRNO | EPERM, SECCOMP_RET_ALLOW);
	CHECK(execvp(argv[2], argv + 2) == 0);
}
