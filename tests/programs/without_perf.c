/* without_perf COMMAND...: runs the command with perf_event refused, as container runtimes do. */
#include <unistd.h>

#include "seccomp.h"

int main(int argc, char **argv)
{
	CHECK(argc > 1);
	filter_calls((int[]){ SYS_perf_event_open, -1 }, SECCOMP_RET_ERRNO | EPERM,
		     SECCOMP_RET_ALLOW);
	CHECK(execvp(argv[1], argv + 1) == 0);
}
