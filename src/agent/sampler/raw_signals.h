/* raw_signals.h: signal calls that go past libc, which refuses the two signals that it reserves.
 * Async-signal-safe, and errno is left alone. */
#ifndef PI_AGENT_SAMPLER_RAW_SIGNALS_H
#define PI_AGENT_SAMPLER_RAW_SIGNALS_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#include "agent/sampler/agent.h"

typedef void pi_signal_handler(int number, siginfo_t *info, void *context);

/* What rt_sigaction takes, on both of our CPUs. */
struct pi_kernel_action {
	pi_signal_handler *handler;
	unsigned long flags;
	void (*restorer)(void);
	uint64_t mask;
};

static inline uint64_t pi_signal_bit(int number)
{
	return UINT64_C(1) << (unsigned)(number - 1) % 64;
}

/* The part of a set that the kernel uses. */
#define PI_SIGNAL_BITS(set) ((set).__val[0])

static inline bool pi_action_has_handler(const struct sigaction *action)
{
	return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

static inline struct pi_kernel_action pi_action_for_kernel(const struct sigaction *action)
{
	return (struct pi_kernel_action){ action->sa_sigaction, (unsigned)action->sa_flags,
					  action->sa_restorer, PI_SIGNAL_BITS(action->sa_mask) };
}

static inline struct sigaction pi_action_from_kernel(const struct pi_kernel_action *action)
{
	return (struct sigaction){ .sa_sigaction = action->handler,
				   .sa_flags = (int)action->flags,
				   .sa_restorer = action->restorer,
				   .sa_mask = { { action->mask } } };
}

/* Returns 0 or -errno. The restorer is the caller's to set. */
static inline int pi_raw_sigaction(int number, const struct sigaction *action,
				   struct sigaction *before)
{
	struct pi_kernel_action new, old = { 0 };

	if (action)
		new = pi_action_for_kernel(action);
	long rc =
		pi_syscall(SYS_rt_sigaction, number, action ? &new : NULL, &old, sizeof(old.mask));
	if (before)
		*before = pi_action_from_kernel(&old);
	return (int)rc;
}

/* Returns the mask from before. */
static inline uint64_t pi_raw_sigmask(int how, uint64_t signals)
{
	uint64_t before = 0;

	pi_syscall(SYS_rt_sigprocmask, how, &signals, &before, sizeof(signals));
	return before;
}

/* For a handler that got somebody else's signal: it comes again when the handler has returned. */
static inline void pi_raise_by_default(int number)
{
	pi_raw_sigaction(number, &(struct sigaction){ .sa_handler = SIG_DFL }, NULL);
	pi_syscall(SYS_tgkill, pi_syscall(SYS_getpid), pi_syscall(SYS_gettid), number);
}

#endif
