#include "agent/sampler/reserved_signal.h"

#include "agent/sampler/libc.h"

#define KERNEL_SA_RESTORER 0x04000000

static struct sigaction ours;
static _Atomic int current;
static _Atomic bool settled;

static struct slot {
	_Atomic bool taken;
	struct sigaction theirs; /* what would be in place without us */
} slots[2];

static struct slot *slot_of(int number)
{
	return &slots[number - PI_SIGCANCEL];
}

/* On x86-64 a handler returns to code in libc, which libc names in each action that it sets. */
static struct sigaction with_restorer(void)
{
	struct sigaction original, unchanged, seen = { 0 };

	if (pi_raw_sigaction(SIGSTKFLT, NULL, &original) == 0 &&
	    pi_libc()->sigaction(SIGSTKFLT, NULL, &unchanged) == 0 &&
	    pi_libc()->sigaction(SIGSTKFLT, &unchanged, NULL) == 0)
		pi_raw_sigaction(SIGSTKFLT, &original, &seen);
	return seen;
}

static bool take(int number)
{
	struct sigaction found;

	if (pi_raw_sigaction(number, NULL, &found) < 0)
		return false;
	if (found.sa_sigaction != ours.sa_sigaction) {
		slot_of(number)->theirs = found;
		if (pi_raw_sigaction(number, &ours, NULL) < 0)
			return false;
	}
	slot_of(number)->taken = true;
	current = number;
	return true;
}

bool pi_reserved_signal_install(pi_signal_handler *handler)
{
	struct sigaction cancel, setxid;

	if (pi_raw_sigaction(PI_SIGCANCEL, NULL, &cancel) < 0 ||
	    pi_raw_sigaction(PI_SIGSETXID, NULL, &setxid) < 0)
		return false;
	settled = pi_action_has_handler(&setxid);

	struct sigaction model = settled ? setxid : with_restorer();
	ours = (struct sigaction){
		.sa_sigaction = handler,
		.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART |
			    (model.sa_flags & KERNEL_SA_RESTORER),
		.sa_restorer = model.sa_restorer,
		.sa_mask = { { UINT64_MAX } },
	};
	/* posix_spawn() leaves them ignored, which stays so if there is a choice. */
	bool only_second_is_free = cancel.sa_handler != SIG_DFL && setxid.sa_handler == SIG_DFL;
	return take(settled || only_second_is_free ? PI_SIGSETXID : PI_SIGCANCEL);
}

void pi_reserved_signal_uninstall(void)
{
	struct sigaction found;
	int number = atomic_exchange(&current, 0);

	/* glibc's handler ignores a timer's signal that is still on its way. */
	if (pi_raw_sigaction(number, NULL, &found) == 0 && found.sa_sigaction == ours.sa_sigaction)
		pi_raw_sigaction(number, &slot_of(number)->theirs, NULL);
	slot_of(number)->taken = false;
}

int pi_reserved_signal(void)
{
	return current;
}

struct sigaction pi_reserved_signal_action(pi_signal_handler *handler)
{
	struct sigaction action = ours;

	action.sa_sigaction = handler;
	return action;
}

bool pi_reserved_signal_may_move(void)
{
	return current && !settled;
}

void pi_reserved_signal_settle(void)
{
	/* A creation that failed early has not made glibc set its handler. */
	if (pi_reserved_signal_may_move() && take(PI_SIGSETXID))
		settled = pi_action_has_handler(&slot_of(PI_SIGSETXID)->theirs);
}

void pi_reserved_signal_pass_on(int number, siginfo_t *info, ucontext_t *context)
{
	struct sigaction action = slot_of(number)->theirs;

	if (action.sa_handler == SIG_DFL)
		pi_raise_by_default(number);
	if (!pi_action_has_handler(&action))
		return;
	pi_raw_sigmask(SIG_SETMASK, PI_SIGNAL_BITS(context->uc_sigmask) |
					    PI_SIGNAL_BITS(action.sa_mask) | PI_RESERVED_SIGNALS);
	action.sa_sigaction(number, info, context);
}

bool pi_reserved_signal_swap(int number, const struct sigaction *action, struct sigaction *before)
{
	if (!pi_signal_is_reserved(number) || !slot_of(number)->taken || !pi_agent_is_recording())
		return false;
	*before = slot_of(number)->theirs;
	if (action)
		slot_of(number)->theirs = *action;
	return true;
}

static void set_ignored_ones(const struct sigaction *action)
{
	for (int number = PI_SIGCANCEL; number <= PI_SIGSETXID; number++) {
		struct sigaction found;
		if (slot_of(number)->taken && slot_of(number)->theirs.sa_handler == SIG_IGN &&
		    !pi_agent.sandboxed && pi_raw_sigaction(number, NULL, &found) == 0 &&
		    (found.sa_handler == SIG_IGN || found.sa_sigaction == ours.sa_sigaction))
			pi_raw_sigaction(number, action, NULL);
	}
}

void pi_reserved_signal_before_exec(void)
{
	set_ignored_ones(&(struct sigaction){ .sa_handler = SIG_IGN });
}

void pi_reserved_signal_after_exec(void)
{
	set_ignored_ones(&ours);
}

void pi_reserved_signal_after_fork(void)
{
	/* A glibc that takes the child for single-threaded sets its handler again. */
	settled = false;
}
