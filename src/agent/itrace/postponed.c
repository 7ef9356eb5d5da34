#include "agent/itrace/postponed.h"

#include <string.h>

#define FIRST_QUEUED_SIGNAL 32

/* In si_errno, which Linux does not use. */
#define STAND_IN 0x70697472

void pi_signal_self(int number, const siginfo_t *info)
{
	pi_syscall(SYS_rt_tgsigqueueinfo, pi_syscall(SYS_getpid), pi_syscall(SYS_gettid), number,
		   info);
}

static bool has_room(const struct pi_translated_thread *thread)
{
	return thread->postponed_count < PI_MAX_POSTPONED - 1;
}

static void keep(struct pi_translated_thread *thread, const siginfo_t *info)
{
	if (info->si_errno != STAND_IN)
		thread->postponed[thread->postponed_count++] = *info;
}

void pi_postpone(struct pi_translated_thread *thread, const siginfo_t *info)
{
	siginfo_t again = *info;

	if (info->si_signo >= FIRST_QUEUED_SIGNAL) {
		/* The return from our handler puts the mask back. */
		pi_set_mask(UINT64_MAX);
		if (has_room(thread)) {
			keep(thread, info);
			again.si_code = SI_QUEUE;
			again.si_errno = STAND_IN;
		}
	}
	pi_signal_self(info->si_signo, &again);
}

void pi_dequeue_postponed(struct pi_translated_thread *thread, siginfo_t *info)
{
	if (info->si_signo < FIRST_QUEUED_SIGNAL || thread->postponed_count == 0)
		return;

	uint64_t mask = pi_set_mask(UINT64_MAX);
	keep(thread, info);
	for (uint32_t i = 0; i < thread->postponed_count; i++) {
		siginfo_t *oldest = &thread->postponed[i];
		if (oldest->si_signo == info->si_signo) {
			*info = *oldest;
			memmove(oldest, oldest + 1,
				(--thread->postponed_count - i) * sizeof(*oldest));
			break;
		}
	}
	pi_set_mask(mask);
}

void pi_return_postponed(struct pi_translated_thread *thread)
{
	const struct timespec at_once = { 0 };
	siginfo_t info = { 0 };
	uint64_t numbers = 0;

	for (uint32_t i = 0; i < thread->postponed_count; i++)
		numbers |= UINT64_C(1) << (thread->postponed[i].si_signo - 1);
	while (numbers && has_room(thread) &&
	       pi_syscall(SYS_rt_sigtimedwait, &numbers, &info, &at_once, sizeof(numbers)) > 0)
		keep(thread, &info);
	for (uint32_t i = 0; i < thread->postponed_count; i++)
		pi_signal_self(thread->postponed[i].si_signo, &thread->postponed[i]);
	thread->postponed_count = 0;
}
