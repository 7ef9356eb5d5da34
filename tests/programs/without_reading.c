/* without_reading COMMAND...: runs the command with no way to read another process's memory. */
#include <unistd.h>

#include "seccomp.h"

int main(int argc, char **argv)
{
	CHECK(argc > 1);
	filter_calls((int[]){ SYS_process_vm_readv, -1 }, SECCOMP_RET_ERRNO | EPERM,
		     SECCOMP_RET_ALLOW);
	CHECK(execvp(argv[1], argv + 1) == 0);
}
