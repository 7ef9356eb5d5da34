#include "capture/agent/trigger.h"

#include "base/clock.h"
#include "base/random.h"
#include "base/util.h"
#include "capture/agent/agent.h"

struct trigger {
	bool on;
	bool first; /* no signal has come yet */
	int timer;
	uint64_t period; /* a little below the interval, so that we never keep step with the program
			  */
	uint64_t credit; /* what has passed and no sample stands for yet */
};

static PI_THREAD_LOCAL struct trigger triggers[PI_MAX_SOURCES];
static PI_THREAD_LOCAL uint64_t seed;

/* A timer's signal carries the address of its source's entry here. */
static const char timer_marks[PI_MAX_SOURCES];

static uint64_t random_up_to(uint64_t limit)
{
	return 1 + pi_random(&seed) % limit;
}

static void set_timer(const struct trigger *trigger, uint64_t first_ns, uint64_t period_ns)
{
	struct itimerspec times = { pi_timespec(period_ns), pi_timespec(first_ns) };

	pi_syscall(SYS_timer_settime, trigger->timer, 0, &times, NULL);
}

static bool open_timer(int index)
{
	struct trigger *trigger = &triggers[index];
	struct sigevent event = {
		.sigev_notify = SIGEV_THREAD_ID,
		.sigev_signo = (int)pi_agent.settings.signal,
		.sigev_value.sival_ptr = (void *)&timer_marks[index],
	};

	event._sigev_un._tid = (pid_t)pi_syscall(SYS_gettid);
	if (pi_syscall(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &trigger->timer) < 0)
		return false;
	trigger->on = true;
	set_timer(trigger, 1, 0);
	return true;
}

static void close_trigger(struct trigger *trigger)
{
	bool was_on = trigger->on;

	/* A signal that is already on its way must find the trigger off. */
	trigger->on = false;
	atomic_signal_fence(memory_order_seq_cst);
	if (was_on)
		pi_syscall(SYS_timer_delete, trigger->timer);
}

static void block_signals(uint64_t mask, uint64_t *before)
{
	pi_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, before, sizeof(mask));
}

void pi_triggers_start(void)
{
	uint64_t mask = 0;

	block_signals(UINT64_MAX, &mask);
	seed = pi_now() ^ (uint64_t)pi_syscall(SYS_gettid) << 40;
	for (int i = 0; i < (int)pi_agent.settings.source_count; i++) {
		const struct pi_source *source = &pi_agent.settings.sources[i];
		uint64_t interval = source->interval;

		triggers[i] = (struct trigger){
			.first = true,
			.period = interval - interval / 100 * (1 + random_up_to(4)),
			.credit = random_up_to(interval) - 1,
		};
		if (source->use_timer && !open_timer(i))
			pi_agent.pool->trouble |= PI_TROUBLE_UNSAMPLED;
	}
	block_signals(mask, NULL);
}

void pi_triggers_stop(void)
{
	for (int i = 0; i < PI_MAX_SOURCES; i++)
		close_trigger(&triggers[i]);
}

void pi_triggers_forget(void)
{
	memset(triggers, 0, sizeof(triggers));
}

int pi_trigger_of(const siginfo_t *info)
{
	uintptr_t index = (uintptr_t)info->si_value.sival_ptr - (uintptr_t)timer_marks;

	return info->si_code == SI_TIMER && index < PI_MAX_SOURCES ? (int)index : -1;
}

bool pi_trigger_is_on(int source)
{
	return triggers[source].on;
}

/*
 * What the first signal stands for; it also starts the steady period. CPU timers are looked at on
 * kernel ticks only. A tick meets a thread with a chance of its time over the tick's length, so
 * that length is the fair weight.
 */
static uint64_t first_signal(struct trigger *trigger)
{
	struct timespec tick = { 0 };

	trigger->first = false;
	pi_syscall(SYS_clock_getres, CLOCK_MONOTONIC_COARSE, &tick);
	set_timer(trigger, random_up_to(trigger->period), trigger->period);
	return pi_timespec_ns(tick);
}

uint32_t pi_trigger_fired(int source, const siginfo_t *info)
{
	struct trigger *trigger = &triggers[source];
	uint64_t interval = pi_agent.settings.sources[source].interval;

	trigger->credit += trigger->first ? first_signal(trigger)
					  : trigger->period * (1 + (uint64_t)info->si_overrun);

	uint64_t weight = trigger->credit / interval;
	trigger->credit %= interval;
	return (uint32_t)PI_MIN(weight, UINT32_MAX);
}
