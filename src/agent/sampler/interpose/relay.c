#include "agent/sampler/interpose/relay.h"

#include "agent/sampler/interpose/signal_stack.h"
#include "agent/sampler/libc.h"
#include "agent/sampler/shared_signal.h"
#include "agent/sampler/signals.h"

static struct target {
	pi_signal_handler *_Atomic handler;
	bool wants_info;
} targets[NSIG];

static _Atomic uint64_t early_handlers;

/* Ends in a tail call, so the program's handler has all of its stack. */
static void relay(int number, siginfo_t *info, void *context)
{
	uint64_t ours = pi_signals_mask();

	if (pi_shared_signal())
		ours &= ~PI_SIGNAL_BITS(((ucontext_t *)context)->uc_sigmask);
	if (!pi_agent.sandboxed && pi_signal_stack_make_room())
		pi_raw_sigmask(SIG_UNBLOCK, ours);
	targets[number].handler(number, info, context);
}

static bool needs_relay(int number, const struct sigaction *action)
{
	if (!action || !pi_action_has_handler(action) || !(action->sa_flags & SA_ONSTACK) ||
	    action->sa_sigaction == relay)
		return false;
	if (!pi_signals_number())
		early_handlers |= pi_signal_bit(number);
	/* The last test keeps a child of vfork() out of its parent's table. */
	return (pi_signals_mask() & ~PI_SIGNAL_BITS(action->sa_mask)) &&
	       !(pi_signals_mask() & pi_signal_bit(number)) && pi_agent_is_recording();
}

int pi_relay_change_action(pi_action_setter *set, int number, const struct sigaction *action,
			   struct sigaction *before)
{
	if (number < 1 || number >= NSIG)
		return set(number, action, before);

	struct target *target = &targets[number];
	pi_signal_handler *old_handler = target->handler;
	bool wanted_info = target->wants_info;
	struct sigaction relayed;

	if (needs_relay(number, action)) {
		target->handler = action->sa_sigaction;
		target->wants_info = action->sa_flags & SA_SIGINFO;
		relayed = *action;
		relayed.sa_sigaction = relay;
		relayed.sa_flags |= SA_SIGINFO;
		PI_SIGNAL_BITS(relayed.sa_mask) |= pi_signals_mask();
		action = &relayed;
	}
	int result = set(number, action, before);
	if (result == 0 && before && before->sa_sigaction == relay) {
		before->sa_sigaction = old_handler;
		if (!wanted_info)
			before->sa_flags &= ~SA_SIGINFO;
		PI_SIGNAL_BITS(before->sa_mask) &= ~pi_signals_mask();
	}
	return result;
}

sighandler_t pi_relay_see_through(int number, sighandler_t handler)
{
	struct sigaction action = { .sa_handler = handler };

	if (action.sa_sigaction == relay)
		action.sa_sigaction = targets[number].handler;
	return action.sa_handler;
}

void pi_relay_start(void)
{
	struct sigaction action;

	for (int number = 1; number < NSIG; number++)
		if ((early_handlers & pi_signal_bit(number)) &&
		    pi_libc()->sigaction(number, NULL, &action) == 0)
			pi_relay_change_action(pi_libc()->sigaction, number, &action, NULL);
}
