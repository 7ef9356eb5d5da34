#include "agent/sampler/shared_signal.h"

#include <errno.h>

#include "agent/sampler/agent.h"
#include "agent/sampler/libc.h"
#include "agent/sampler/timers.h"

void (*pi_shared_signal_on_give_up)(void);

static pi_signal_handler *handle;
static int our_signal; /* 0 until the handler is installed */
static pid_t owner;    /* a child of vfork() shares these variables, but not the actions */

/* What the program asked for. A change fills the next slot, so a handler never reads half of
 * one. */
static struct sigaction actions[8];
static _Atomic unsigned slots_used, current_slot;

/* The signals for which somebody has put another handler in the place of ours. */
static sigset_t displaced;

static PI_THREAD_LOCAL bool pretends_blocked;

/* A bit for each signal whose handler should block ours, but does not. */
static _Atomic uint64_t opened_handlers;

static struct sigaction program_action(void)
{
	return actions[current_slot];
}

static void remember_action(const struct sigaction *action)
{
	unsigned slot = ++slots_used % (sizeof(actions) / sizeof(actions[0]));

	actions[slot] = *action;
	current_slot = slot;
}

static void change_our_signal(int how)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, our_signal);
	pi_libc()->pthread_sigmask(how, &set, NULL);
}

static void take_default_action(int number)
{
	const struct sigaction by_default = { .sa_handler = SIG_DFL };

	if (number == SIGURG || number == SIGWINCH)
		return;
	pi_libc()->sigaction(number, &by_default, NULL);
	raise(number);
}

static void send_again(int number, siginfo_t *info)
{
	long tid = pi_syscall(SYS_gettid);

	/* Only under its own tid may a thread pass on who the sender was. */
	if (info->si_code == SI_TKILL)
		pi_syscall(SYS_rt_tgsigqueueinfo, pi_syscall(SYS_getpid), tid, number, info);
	else
		pi_syscall(SYS_rt_sigqueueinfo, tid, number, info);
}

/* Takes one that is pending, and gives true if that is the program's. */
static bool take_pending(int number, siginfo_t *info)
{
	const struct timespec no_time = { 0 };
	uint64_t set = pi_signal_bit(number);

	while (pi_syscall(SYS_rt_sigtimedwait, &set, info, &no_time, sizeof(set)) == number)
		if (pi_timer_of(info) < 0)
			return true;
	return false;
}

/* The program has a use for a signal that it believes blocked, as with sigwait(). So this thread
 * blocks it after all, takes no more samples, and sends it again to wait or to find another
 * thread. */
static void leave_pending(int number, siginfo_t *info, ucontext_t *context)
{
	siginfo_t next = { 0 };

	pretends_blocked = false;
	sigaddset(&context->uc_sigmask, number);
	if (pi_syscall(SYS_getpid) == owner)
		pi_shared_signal_on_give_up();
	if (pi_agent_is_recording())
		pi_agent.pool->error_flags |= PI_AGENT_ERROR_SIGNAL_TAKEN;

	/* A sample that came due in this handler would reach the program in place of its signal. */
	bool another = take_pending(number, &next);
	send_again(number, info);
	if (another)
		send_again(number, &next);
}

void pi_shared_signal_pass_on(int number, siginfo_t *info, ucontext_t *context)
{
	struct sigaction action = program_action();

	if (pretends_blocked && !pi_agent.sandboxed) {
		leave_pending(number, info, context);
		return;
	}
	if (action.sa_handler == SIG_DFL)
		take_default_action(number);
	if (!pi_action_has_handler(&action))
		return;
	if (action.sa_flags & SA_RESETHAND)
		remember_action(&(struct sigaction){ .sa_handler = SIG_DFL });

	/* We run with everything blocked; its handler gets the mask that the kernel would give. */
	sigset_t mask = action.sa_mask;
	for (int i = 1; i < NSIG; i++)
		if (sigismember(&context->uc_sigmask, i) == 1 ||
		    (i == number && !(action.sa_flags & SA_NODEFER)))
			sigaddset(&mask, i);
	pi_libc()->pthread_sigmask(SIG_SETMASK, &mask, NULL);
	if (action.sa_flags & SA_SIGINFO)
		action.sa_sigaction(number, info, context);
	else
		action.sa_handler(number);
}

static int install_handler(int number, struct sigaction *before)
{
	struct sigaction wanted = program_action();
	/* Our own signals interrupt no call, so SA_RESTART is the program's. */
	struct sigaction action = {
		.sa_sigaction = handle,
		.sa_flags = SA_SIGINFO | SA_ONSTACK |
			    (pi_action_has_handler(&wanted) ? wanted.sa_flags & SA_RESTART
							    : SA_RESTART),
	};

	/* Unlike sigfillset(), this covers the signal by which glibc cancels a thread. */
	memset(&action.sa_mask, 0xff, sizeof(action.sa_mask));
	return pi_libc()->sigaction(number, &action, before);
}

bool pi_shared_signal_install(int number, pi_signal_handler *handler)
{
	struct sigaction found;

	handle = handler;
	if (pi_libc()->sigaction(number, NULL, &found) < 0)
		return false;
	if (found.sa_sigaction != handle) {
		/* That handler may pass signals on to ours, which would pass them back for ever. */
		if (sigismember(&displaced, number) == 1 && pi_action_has_handler(&found))
			return false;
		remember_action(&found);
	}
	if (install_handler(number, NULL) < 0)
		return false;
	sigdelset(&displaced, number);
	owner = pi_agent.pid;
	our_signal = number;
	return true;
}

int pi_shared_signal(void)
{
	return our_signal;
}

bool pi_shared_signal_is_handled(void)
{
	struct sigaction found;

	return pi_libc()->sigaction(our_signal, NULL, &found) == 0 && found.sa_sigaction == handle;
}

void pi_shared_signal_uninstall(void)
{
	struct sigaction action = program_action();

	if (pi_shared_signal_is_handled()) {
		/* Ignoring it discards those that are pending, which the default might die of. */
		if (!pi_action_has_handler(&action))
			pi_libc()->sigaction(our_signal,
					     &(struct sigaction){ .sa_handler = SIG_IGN }, NULL);
		pi_libc()->sigaction(our_signal, &action, NULL);
	} else {
		sigaddset(&displaced, our_signal);
	}
	our_signal = 0;
}

void pi_shared_signal_after_fork(void)
{
	if (our_signal)
		owner = (pid_t)pi_syscall(SYS_getpid);
}

/* A program that handles the signal itself blocks it for a reason, and then it is blocked. */
static bool may_pretend(void)
{
	struct sigaction action = program_action();

	return !pi_action_has_handler(&action);
}

void pi_shared_signal_enter_thread(void)
{
	sigset_t mask;

	if (!our_signal || !may_pretend())
		return;
	pi_libc()->pthread_sigmask(SIG_BLOCK, NULL, &mask);
	pretends_blocked = sigismember(&mask, our_signal) == 1;
	pi_shared_signal_resume_pretence();
}

void pi_shared_signal_pause_pretence(void)
{
	if (pretends_blocked)
		change_our_signal(SIG_BLOCK);
}

void pi_shared_signal_resume_pretence(void)
{
	if (pretends_blocked)
		change_our_signal(SIG_UNBLOCK);
}

void pi_shared_signal_before_exec(void)
{
	struct sigaction action = program_action();

	if (our_signal && action.sa_handler == SIG_IGN && pi_syscall(SYS_getpid) == owner)
		pi_libc()->sigaction(our_signal, &action, NULL);
	pi_shared_signal_pause_pretence();
}

void pi_shared_signal_after_exec(void)
{
	if (our_signal && program_action().sa_handler == SIG_IGN && pi_syscall(SYS_getpid) == owner)
		install_handler(our_signal, NULL);
	pi_shared_signal_resume_pretence();
}

bool pi_signal_is_shared(int number)
{
	return our_signal && number == our_signal &&
	       (pi_agent.sandboxed || pi_syscall(SYS_getpid) == owner);
}

static void close_handlers(void)
{
	uint64_t opened = atomic_exchange(&opened_handlers, 0);
	struct sigaction action;

	for (int number = 1; number < NSIG; number++) {
		if (opened & pi_signal_bit(number) &&
		    pi_libc()->sigaction(number, NULL, &action) == 0) {
			sigaddset(&action.sa_mask, our_signal);
			pi_libc()->sigaction(number, &action, NULL);
		}
	}
}

/* Handlers often block all signals, as the JVM's do, and their time would be in no sample. One on a
 * signal stack is left alone: it may be guarding that stack. */
static int swap_other_action(int number, const struct sigaction *action, struct sigaction *before)
{
	bool was_open = opened_handlers & pi_signal_bit(number);
	bool opens = action && pi_action_has_handler(action) && !(action->sa_flags & SA_ONSTACK) &&
		     may_pretend() && sigismember(&action->sa_mask, our_signal) == 1 &&
		     pi_signal_is_shared(our_signal);
	struct sigaction open;

	if (opens) {
		open = *action;
		sigdelset(&open.sa_mask, our_signal);
	}
	if (pi_libc()->sigaction(number, opens ? &open : action, before) < 0)
		return -1;
	if (was_open && before && pi_action_has_handler(before))
		sigaddset(&before->sa_mask, our_signal);
	if (opens)
		opened_handlers |= pi_signal_bit(number);
	else if (action && was_open && pi_signal_is_shared(our_signal))
		opened_handlers &= ~pi_signal_bit(number);
	return 0;
}

static int swap_action(const struct sigaction *action, struct sigaction *before)
{
	struct sigaction previous = program_action();

	if (action) {
		remember_action(action);
		install_handler(our_signal, NULL);
		if (pi_action_has_handler(action))
			close_handlers();
		if (pretends_blocked && pi_action_has_handler(action)) {
			pretends_blocked = false;
			change_our_signal(SIG_BLOCK);
		}
	}
	if (before)
		*before = previous;
	return 0;
}

int pi_shared_signal_change_action(int number, const struct sigaction *action,
				   struct sigaction *before)
{
	if (pi_signal_is_shared(number))
		return swap_action(action, before);
	return our_signal ? swap_other_action(number, action, before)
			  : pi_libc()->sigaction(number, action, before);
}

int pi_shared_signal_change_mask(__typeof__(sigprocmask) *change, int how, const sigset_t *set,
				 sigset_t *before)
{
	if (!our_signal)
		return change(how, set, before);

	bool pretended = pretends_blocked;
	bool pretends = pretended;
	sigset_t without_ours;
	if (set) {
		bool named = sigismember(set, our_signal) == 1;
		if (named || how == SIG_SETMASK)
			pretends = named && how != SIG_UNBLOCK && may_pretend();
		if (named && pretends) {
			without_ours = *set;
			sigdelset(&without_ours, our_signal);
			set = &without_ours;
		}
	}

	/* First, because a pending signal comes before the call returns. */
	pretends_blocked = pretends;
	int result = change(how, set, before);
	if (result != 0)
		pretends_blocked = pretended;
	else if (before && pretended)
		sigaddset(before, our_signal);
	return result;
}
