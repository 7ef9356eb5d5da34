#include "agent/sampler/trigger.h"

#include "agent/sampler/agent.h"
#include "agent/sampler/link.h"
#include "agent/sampler/off_tick.h"
#include "agent/sampler/snapshot.h"
#include "agent/sampler/timers.h"
#include "base/clock.h"
#include "base/random.h"
#include "base/util.h"

#define POSTPONEMENT_NS (20 * PI_US)

struct trigger {
	bool on;
	bool first; /* no signal has come yet */
	int timer;
	uint64_t period; /* a little below the interval, so that we never keep step with the program
			  */
	uint64_t credit; /* what has passed and no sample stands for yet */
	uint64_t cpu_ns; /* on the thread's clock: when it started, and from the first signal on,
			    when it is due */
};

static PI_THREAD_LOCAL struct trigger triggers[PI_MAX_SOURCES];
static PI_THREAD_LOCAL uint64_t seed;
static PI_THREAD_LOCAL bool allowed;

static uint64_t random_up_to(uint64_t limit)
{
	return 1 + pi_random(&seed) % limit;
}

static void set_timer(const struct trigger *trigger, uint64_t first_ns, uint64_t period_ns)
{
	struct itimerspec times = { pi_timespec(period_ns), pi_timespec(first_ns) };

	pi_syscall(SYS_timer_settime, trigger->timer, 0, &times, NULL);
}

static bool open_timer(struct trigger *trigger, pid_t tid, size_t source)
{
	trigger->timer = pi_timer_create(tid, source);
	if (trigger->timer < 0)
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

static void start_at(uint64_t cpu_ns)
{
	pid_t tid = (pid_t)pi_syscall(SYS_gettid);
	seed = pi_now() ^ (uint64_t)tid << 40;
	for (size_t i = 0; i < pi_agent.settings.source_count; i++) {
		const struct pi_source *source = &pi_agent.settings.sources[i];
		uint64_t interval = source->interval;

		triggers[i] = (struct trigger){
			.first = true,
			.cpu_ns = cpu_ns,
			.period = interval - interval / 100 * (1 + random_up_to(4)),
			.credit = random_up_to(interval) - 1,
		};
		if (source->use_timer && !open_timer(&triggers[i], tid, i))
			pi_agent.pool->error_flags |= PI_AGENT_ERROR_UNSAMPLED;
	}
}

void pi_triggers_enter_thread(bool is_new)
{
	allowed = true;
	start_at(is_new ? 0 : pi_clock_ns(CLOCK_THREAD_CPUTIME_ID));
}

void pi_triggers_start(void)
{
	if (allowed)
		start_at(pi_clock_ns(CLOCK_THREAD_CPUTIME_ID));
}

static uint64_t tick_ns(void)
{
	struct timespec tick = { 0 };

	pi_syscall(SYS_clock_getres, CLOCK_MONOTONIC_COARSE, &tick);
	return pi_timespec_ns(tick);
}

static void start_period(struct trigger *trigger, uint64_t cpu_ns)
{
	uint64_t first_ns = random_up_to(trigger->period);

	trigger->cpu_ns = cpu_ns + first_ns;
	set_timer(trigger, first_ns, trigger->period);
}

/* The number of intervals that are complete with this much more time. That may be 0. */
static uint32_t add_credit(int source, uint64_t ns)
{
	uint64_t interval = pi_agent.settings.sources[source].interval;
	uint64_t credit = triggers[source].credit + ns;

	triggers[source].credit = credit % interval;
	return (uint32_t)PI_MIN(credit / interval, UINT32_MAX);
}

void pi_triggers_catch_up(void)
{
	for (int i = 0; i < PI_MAX_SOURCES; i++) {
		struct trigger *trigger = &triggers[i];
		if (!trigger->on || trigger->first)
			continue;

		uint64_t mask = pi_raw_sigmask(SIG_SETMASK, UINT64_MAX);
		uint64_t now = pi_clock_ns(CLOCK_THREAD_CPUTIME_ID), tick = tick_ns();
		if (now > trigger->cpu_ns + tick) {
			/* The first signal has stood for half a tick at the end. */
			uint64_t missed = now - trigger->cpu_ns + trigger->period / 2 - tick / 2;
			pi_snapshot_repeat(i, add_credit(i, missed));
			start_period(trigger, now);
		}
		pi_raw_sigmask(SIG_SETMASK, mask);
	}
}

void pi_triggers_stop(void)
{
	pi_triggers_catch_up();
	for (int i = 0; i < PI_MAX_SOURCES; i++)
		close_trigger(&triggers[i]);
	pi_off_tick_stop();
}

void pi_triggers_forget(void)
{
	memset(triggers, 0, sizeof(triggers));
	pi_off_tick_forget();
}

void pi_triggers_postpone(void)
{
	for (const struct trigger *trigger = triggers; trigger < triggers + PI_MAX_SOURCES;
	     trigger++) {
		struct itimerspec times = { 0 };
		if (trigger->on && pi_syscall(SYS_timer_gettime, trigger->timer, &times) == 0 &&
		    pi_timespec_ns(times.it_value) < POSTPONEMENT_NS)
			set_timer(trigger, POSTPONEMENT_NS, pi_timespec_ns(times.it_interval));
	}
}

/* Returns the time that the first signal stands for, and starts the steady period. The kernel
 * checks CPU timers only on its ticks. A tick meets a thread with a chance of its time over the
 * tick's length, so that length is the fair weight: half for the time before it, and half for that
 * after the last. A thread that shares its CPU can go without a tick for much longer. */
static uint64_t first_signal(struct trigger *trigger)
{
	uint64_t now = pi_clock_ns(CLOCK_THREAD_CPUTIME_ID), tick = tick_ns();
	uint64_t passed = now - trigger->cpu_ns;

	trigger->first = false;
	start_period(trigger, now);
	return passed > tick ? passed + tick / 2 : tick;
}

static uint32_t weight_of(int source, const siginfo_t *info)
{
	struct trigger *trigger = &triggers[source];
	uint64_t passed = trigger->period * (1 + (uint64_t)info->si_overrun);

	if (trigger->first)
		return add_credit(source, first_signal(trigger));
	trigger->cpu_ns += passed;
	return add_credit(source, passed);
}

static bool is_first_on(int source)
{
	while (--source >= 0 && !triggers[source].on)
		continue;
	return source < 0;
}

bool pi_triggers_take(const siginfo_t *info, const ucontext_t *context)
{
	int source = pi_timer_of(info);

	pi_off_tick_enter();
	if (source < 0)
		return pi_off_tick_take(info, context);
	/* The trigger is off for a signal that was on its way when it stopped. */
	if (!pi_agent.pool || pi_agent.sandboxed || !triggers[source].on)
		pi_off_tick_take(info, context);
	else if (pi_link_is_up(pi_now()))
		pi_off_tick_sample(source, is_first_on(source), weight_of(source, info), context);
	else
		pi_triggers_stop();
	return true;
}
