/* The agent's life: start, fork, unloading of libraries, and exit. */
#include "capture/agent/agent.h"

#include <errno.h>
#include <perfutil.h>
#include <stdlib.h>

#include "base/clock.h"
#include "capture/agent/exec.h"
#include "capture/agent/libc.h"
#include "capture/agent/link.h"
#include "capture/agent/signals.h"
#include "capture/agent/snapshot.h"
#include "capture/agent/threads.h"
#include "capture/agent/trigger.h"
#include "state/swtrace/page.h"

struct pi_agent pi_agent;

bool pi_agent_is_recording(void)
{
	return pi_agent.pool && !pi_agent.sandboxed && pi_syscall(SYS_getpid) == pi_agent.pid &&
	       !pi_agent.pool->stopped;
}

static bool join_recording(void)
{
	pi_agent.pid = (pid_t)pi_syscall(SYS_getpid);
	pi_agent.pool = pi_link_open();
	return pi_agent.pool != NULL;
}

/* The child has neither the pool nor the timers: they are not inherited. */
static void after_fork(void)
{
	int saved_errno = errno;
	bool was_recording = pi_agent.pool != NULL;

	pi_agent.pool = NULL;
	pi_agent.forked = true;
	pi_triggers_forget();
	pi_snapshot_after_fork();
	pi_signals_after_fork();
	if (was_recording && !pi_agent.sandboxed && join_recording())
		pi_triggers_start();
	errno = saved_errno;
}

/* A program may load a copy of its own for PerfUtil. The public name is then the first copy's. */
static bool is_first_copy(void)
{
	return PerfUtilQuietMajors == (void *)&pi_swtrace_window;
}

__attribute__((constructor)) void pi_agent_start(void)
{
	static _Atomic bool started;

	if (started || atomic_exchange(&started, true))
		return;

	int saved_errno = errno;
	const char *text = secure_getenv(PI_SETTINGS_VARIABLE);
	pi_libc();
	pi_exec_init();
	if (text && is_first_copy() && pi_settings_parse(text, &pi_agent.settings) &&
	    join_recording()) {
		if (pi_signals_install() && pthread_atfork(NULL, NULL, after_fork) == 0)
			pi_threads_start();
		else
			pi_agent.pool = NULL;
	}
	errno = saved_errno;
}

/* The recorder reads code and names from the live process, so it must catch up before we go. */
__attribute__((destructor)) static void before_exit(void)
{
	if (pi_agent_is_recording()) {
		pi_link_wait_for_drain();
		pi_agent.pool->final_cpu_ns = pi_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	}
}

PI_EXPORT void _exit(int status)
{
	before_exit();
	pi_libc()->_exit(status);
	__builtin_unreachable();
}

PI_EXPORT void _Exit(int status) __attribute__((alias("_exit")));

/* Another library may get this one's addresses. dlopen() is not wrapped: its caller matters. */
PI_EXPORT int dlclose(void *handle)
{
	if (!pi_agent_is_recording())
		return pi_libc()->dlclose(handle);

	pi_link_wait_for_drain();
	pi_agent.unloading++;
	int result = pi_libc()->dlclose(handle);
	pi_agent.unloading--;
	/* Now for the samples in its destructors. */
	if (pi_agent_is_recording()) {
		pi_link_wait_for_drain();
		pi_agent.pool->unloads++;
	}
	return result;
}
