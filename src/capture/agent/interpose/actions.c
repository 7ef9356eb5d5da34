/* libc's calls that set a signal's action. */
#include "capture/agent/agent.h"
#include "capture/agent/libc.h"
#include "capture/agent/signals.h"

PI_EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *before)
{
	return pi_signals_change_action(number, action, before);
}

static sighandler_t swap_handler(int number, sighandler_t handler, unsigned flags)
{
	struct sigaction action = { .sa_handler = handler, .sa_flags = (int)flags };
	struct sigaction before;

	pi_signals_change_action(number, &action, &before);
	return before.sa_handler;
}

PI_EXPORT sighandler_t signal(int number, sighandler_t handler)
{
	if (pi_signal_is_ours(number) && handler != SIG_ERR)
		return swap_handler(number, handler, SA_RESTART);
	return pi_libc()->signal(number, handler);
}

PI_EXPORT sighandler_t sysv_signal(int number, sighandler_t handler)
{
	if (pi_signal_is_ours(number) && handler != SIG_ERR)
		return swap_handler(number, handler, SA_RESETHAND | SA_NODEFER);
	return pi_libc()->sysv_signal(number, handler);
}

/* What signal() compiles to in strict ISO C. */
PI_EXPORT sighandler_t __sysv_signal(int number, sighandler_t handler)
	__attribute__((alias("sysv_signal")));
