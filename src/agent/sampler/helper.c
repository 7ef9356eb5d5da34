#include "agent/sampler/helper.h"

#include <errno.h>

#include "agent/cpu.h"
#include "agent/sampler/link.h"
#include "agent/sampler/snapshot.h"
#include "base/util.h"

/* Not the real-time signals: they queue, and the kernel sends a deadly SIGIO when too many do. */
static const int spare_signals[] = { SIGSTKFLT, SIGPWR, SIGVTALRM, SIGPROF };

static void handle(int number, siginfo_t *info, void *context)
{
	pi_cpu_enter_handler();

	int saved_errno = errno;

	/* The recorder numbers its descriptors so that they tell the sources apart. */
	if (info->si_code == POLL_IN && info->si_fd >= 0) {
		pi_snapshot_sample(info->si_fd % (int)pi_agent.settings.source_count, 1, context);
	} else if (number != SIGURG && number != SIGWINCH) {
		/* Somebody else's signal does what it would have done without us. */
		sigaction(number, &(struct sigaction){ .sa_handler = SIG_DFL }, NULL);
		raise(number);
	}
	errno = saved_errno;
}

static bool take_if_unused(int number)
{
	struct sigaction found, action = { .sa_sigaction = handle,
					   .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK };
	sigset_t blocked;

	sigfillset(&action.sa_mask);
	if (pthread_sigmask(SIG_BLOCK, NULL, &blocked) != 0 || sigismember(&blocked, number) ||
	    sigaction(number, NULL, &found) < 0 || found.sa_handler != SIG_DFL ||
	    sigaction(number, &action, NULL) < 0)
		return false;
	pi_agent.pool->helper_signal = (uint32_t)number;
	return true;
}

static void take_signal(void)
{
	if (pi_agent.settings.signal) {
		take_if_unused((int)pi_agent.settings.signal);
		return;
	}
	for (size_t i = 0; i < PI_COUNT(spare_signals) && !take_if_unused(spare_signals[i]); i++)
		continue;
}

void pinspect_help_jvm(const char *settings)
{
	int saved_errno = errno;

	if (!pi_agent.pool && pi_settings_parse(settings, &pi_agent.settings)) {
		pi_agent.pid = (pid_t)pi_syscall(SYS_getpid);
		pi_agent.pool = pi_link_open();
	}
	/* Under the timer engine, the preloaded sampler does all of this already. */
	if (pi_agent_is_recording() && !pi_agent.is_helping &&
	    !pi_settings_have_timers(&pi_agent.settings)) {
		pi_agent.is_helping = true;
		if (pi_agent.settings.source_count > 0)
			take_signal();
	}
	errno = saved_errno;
}

/* The last samples are in the kernel's rings, so an empty pool says nothing. */
__attribute__((destructor)) static void before_exit(void)
{
	if (pi_agent.is_helping && pi_agent_is_recording())
		pi_link_wait_for_round();
}
