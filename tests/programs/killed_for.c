/* killed_for CALL COMMAND...: runs the command under a filter that kills it for that system call.
 */
#include <string.h>
#include <unistd.h>

#include "seccomp.h"

int main(int argc, char **argv)
{
	CHECK(argc > 2);
	int call = strcmp(argv[1], "bind") == 0		  ? SYS_bind
		   : strcmp(argv[1], "timer_create") == 0 ? SYS_timer_create
		   : strcmp(argv[1], "reboot") == 0	  ? SYS_reboot
							  : -1;
	CHECK(call >= 0);
	filter_calls((int[]){ call, -1 }, SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW);
	CHECK(execvp(argv[2], argv + 2) == 0);
}
