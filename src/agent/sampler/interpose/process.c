#include "agent/sampler/interpose/process.h"

#include <errno.h>
#include <stdlib.h>

#include "agent/sampler/agent.h"
#include "agent/sampler/exec.h"
#include "agent/sampler/interpose/relay.h"
#include "agent/sampler/interpose/threads.h"
#include "agent/sampler/libc.h"
#include "agent/sampler/link.h"
#include "agent/sampler/reserved_signal.h"
#include "agent/sampler/shared_signal.h"
#include "agent/sampler/signals.h"
#include "agent/sampler/snapshot.h"
#include "agent/sampler/trigger.h"

static bool join_recording(void)
{
	/* With no other thread yet and no handler running, nothing can notice our two
	 * descriptors. */
	uint64_t mask = pi_raw_sigmask(SIG_SETMASK, UINT64_MAX);

	/* Another library's constructor may start us before ours have run. */
	pi_clock_find_offset();
	pi_agent.pid = (pid_t)pi_syscall(SYS_getpid);
	pi_agent.pool = pi_link_open();
	pi_raw_sigmask(SIG_SETMASK, mask);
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
	pi_reserved_signal_after_fork();
	pi_shared_signal_after_fork();
	if (was_recording && !pi_agent.sandboxed && join_recording())
		pi_threads_after_fork();
	errno = saved_errno;
}

/* Without timers we only see seccomp filters and mlockall() coming, for the ITT collector. */
static bool start_sampling(void)
{
	if (pthread_atfork(NULL, NULL, after_fork) != 0)
		return false;
	if (!pi_settings_have_timers(&pi_agent.settings))
		return true;
	pi_shared_signal_on_give_up = pi_triggers_stop;
	if (!pi_signals_install(pi_triggers_take))
		return false;
	if (pi_reserved_signal())
		pi_raw_sigmask(SIG_UNBLOCK, PI_RESERVED_SIGNALS);
	pi_relay_start();
	pi_threads_start();
	return true;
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
	if (text && !pi_agent.pool && pi_settings_parse(text, &pi_agent.settings) &&
	    join_recording() && !start_sampling())
		pi_agent.pool = NULL;
	errno = saved_errno;
}

__attribute__((destructor)) static void before_exit(void)
{
	if (pi_agent_is_recording())
		pi_triggers_catch_up();
	pi_agent_before_exit();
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
