/* Works in before(), has itself killed for system calls that it never makes, and works on. */
#include <pthread.h>

#include "seccomp.h"

FRAME void before(void)
{
	print_truth("before", burn(200));
}

FRAME void *after(void *unused)
{
	burn(201);
	return unused;
}

static void with_allow_list(void)
{
	before();
	filter_calls((int[]){ SYS_write, SYS_clock_gettime, SYS_rt_sigreturn, SYS_exit_group, -1 },
		     SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS);
	after(NULL);
}

static void with_deny_list(void)
{
	before();
	filter_calls((int[]){ SYS_perf_event_open, SYS_timer_create, SYS_socket, -1 },
		     SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW);
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, after, NULL) == 0);
	CHECK(pthread_join(thread, NULL) == 0);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "allow-list", with_allow_list },
		{ "deny-list", with_deny_list },
		{ 0 },
	};
	return run_scenario(scenarios, argc, argv);
}
