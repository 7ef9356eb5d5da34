/* libc's calls that set the signal mask. */
#include "agent/sampler/agent.h"
#include "agent/sampler/libc.h"
#include "agent/sampler/shared_signal.h"

#define SIGNALS_IN_AN_INT 31

PI_EXPORT int sigprocmask(int how, const sigset_t *set, sigset_t *before)
{
	return pi_shared_signal_change_mask(pi_libc()->sigprocmask, how, set, before);
}

PI_EXPORT int pthread_sigmask(int how, const sigset_t *set, sigset_t *before)
{
	return pi_shared_signal_change_mask(pi_libc()->pthread_sigmask, how, set, before);
}

/* libc's own calls from BSD and System V would go past our sigprocmask(), and leave it believing
 * that the sampling signal is blocked. dash uses one around every command. */
static int change_bits(int how, int bits)
{
	sigset_t set, before;
	int bits_before = 0;

	sigemptyset(&set);
	for (int number = 1; number <= SIGNALS_IN_AN_INT; number++)
		if (bits & 1 << (number - 1))
			sigaddset(&set, number);
	if (sigprocmask(how, &set, &before) < 0)
		return -1;
	for (int number = 1; number <= SIGNALS_IN_AN_INT; number++)
		bits_before |= sigismember(&before, number) << (number - 1);
	return bits_before;
}

static int change_one(int how, int number)
{
	sigset_t set;

	sigemptyset(&set);
	return sigaddset(&set, number) < 0 ? -1 : sigprocmask(how, &set, NULL);
}

PI_EXPORT int sigsetmask(int bits)
{
	return change_bits(SIG_SETMASK, bits);
}

PI_EXPORT int sigblock(int bits)
{
	return change_bits(SIG_BLOCK, bits);
}

PI_EXPORT int sighold(int number)
{
	return change_one(SIG_BLOCK, number);
}

PI_EXPORT int sigrelse(int number)
{
	return change_one(SIG_UNBLOCK, number);
}
