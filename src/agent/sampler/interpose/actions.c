#include "agent/sampler/interpose/actions.h"

#include "agent/sampler/interpose/relay.h"
#include "agent/sampler/libc.h"
#include "agent/sampler/off_tick.h"
#include "agent/sampler/reserved_signal.h"
#include "agent/sampler/shared_signal.h"

static int change(pi_action_setter *set, int number, const struct sigaction *action,
		  struct sigaction *before)
{
	if (!action && number != SIGSYS)
		return pi_relay_change_action(set, number, NULL, before);
	pi_off_tick_suspend();
	int result = pi_relay_change_action(set, number, action, before);
	pi_off_tick_resume();
	return result;
}

PI_EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *before)
{
	return change(pi_shared_signal_change_action, number, action, before);
}

static int set_raw(int number, const struct sigaction *action, struct sigaction *before)
{
	if (pi_signal_is_shared(number))
		return pi_shared_signal_change_action(number, action, before);
	return pi_reserved_signal_swap(number, action, before)
		       ? 0
		       : pi_raw_sigaction(number, action, before);
}

int pi_actions_change_raw(int number, const struct pi_kernel_action *action,
			  struct pi_kernel_action *before)
{
	struct sigaction new, old = { 0 };

	if (action)
		new = pi_action_from_kernel(action);
	int rc = change(set_raw, number, action ? &new : NULL, &old);
	if (rc == 0 && before)
		*before = pi_action_for_kernel(&old);
	return rc;
}

static sighandler_t swap_handler(__typeof__(signal) *swap, int number, sighandler_t handler,
				 unsigned flags)
{
	struct sigaction action = { .sa_handler = handler, .sa_flags = (int)flags }, before;

	if (pi_signal_is_shared(number) && handler != SIG_ERR) {
		pi_shared_signal_change_action(number, &action, &before);
		return before.sa_handler;
	}
	pi_off_tick_suspend();
	handler = swap(number, handler);
	pi_off_tick_resume();
	return pi_relay_see_through(number, handler);
}

PI_EXPORT sighandler_t signal(int number, sighandler_t handler)
{
	return swap_handler(pi_libc()->signal, number, handler, SA_RESTART);
}

PI_EXPORT sighandler_t sysv_signal(int number, sighandler_t handler)
{
	return swap_handler(pi_libc()->sysv_signal, number, handler, SA_RESETHAND | SA_NODEFER);
}

/* What signal() compiles to in strict ISO C. */
PI_EXPORT sighandler_t __sysv_signal(int number, sighandler_t handler)
	__attribute__((alias("sysv_signal")));
