#include "agent/sampler/signals.h"

#include <errno.h>

#include "agent/cpu.h"
#include "agent/sampler/agent.h"
#include "agent/sampler/raw_signals.h"
#include "agent/sampler/reserved_signal.h"
#include "agent/sampler/shared_signal.h"

static pi_signal_taker *take_ours;

static void handle(int number, siginfo_t *info, void *context)
{
	pi_cpu_enter_handler();

	int saved_errno = errno;
	bool ours = take_ours(info, context);

	errno = saved_errno;
	if (ours)
		return;
	if (pi_signal_is_reserved(number))
		pi_reserved_signal_pass_on(number, info, context);
	else
		pi_shared_signal_pass_on(number, info, context);
}

bool pi_signals_install(pi_signal_taker *take)
{
	take_ours = take;
	return pi_agent.settings.signal
		       ? pi_shared_signal_install((int)pi_agent.settings.signal, handle)
		       : pi_reserved_signal_install(handle);
}

int pi_signals_number(void)
{
	return pi_reserved_signal() ?: pi_shared_signal();
}

uint64_t pi_signals_mask(void)
{
	if (pi_reserved_signal())
		return PI_RESERVED_SIGNALS;
	return pi_shared_signal() ? pi_signal_bit(pi_shared_signal()) : 0;
}

bool pi_signals_are_handled(void)
{
	struct sigaction found;

	if (!pi_reserved_signal())
		return pi_shared_signal_is_handled();
	return pi_raw_sigaction(pi_reserved_signal(), NULL, &found) == 0 &&
	       found.sa_sigaction == handle;
}

void pi_signals_uninstall(void)
{
	if (pi_reserved_signal())
		pi_reserved_signal_uninstall();
	else
		pi_shared_signal_uninstall();
}

void pi_signals_before_exec(void)
{
	pi_reserved_signal_before_exec();
	pi_shared_signal_before_exec();
}

void pi_signals_after_exec(void)
{
	pi_reserved_signal_after_exec();
	pi_shared_signal_after_exec();
}
