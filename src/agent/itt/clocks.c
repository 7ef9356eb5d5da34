/* Clock domains: the program's own clocks, each tied to ours at one moment. */
#include "agent/itt/calls.h"

/* A reading that took longer may have been interrupted, so it is tried again. */
#define QUICK_NS (4 * PI_US)
#define TRIES 5

struct tie {
	__itt_clock_info info;
	uint64_t ns;
};

struct clock {
	__itt_clock_domain public;
	struct clock *older;
	/* A reset fills the other tie, so that a call never waits and never sees half of one. */
	struct tie ties[2];
	_Atomic unsigned resets;
	atomic_flag resetting;
};

static struct clock *_Atomic clocks;

static struct tie read_clock(const __itt_clock_domain *clock)
{
	struct tie best = { 0 };
	uint64_t shortest = UINT64_MAX;

	for (int i = 0; i < TRIES && shortest > QUICK_NS; i++) {
		__itt_clock_info info = { 0 };
		uint64_t before = pi_now();
		clock->fn(&info, clock->fn_data);
		uint64_t span = pi_now() - before;
		if (span < shortest) {
			shortest = span;
			best = (struct tie){ info, before + span / 2 };
		}
	}
	return best;
}

static void reset(struct clock *clock)
{
	if (atomic_flag_test_and_set(&clock->resetting))
		return;

	struct tie *tie = &clock->ties[(clock->resets + 1) % 2];
	*tie = read_clock(&clock->public);
	clock->public.info = tie->info;
	clock->resets++;
	atomic_flag_clear(&clock->resetting);
}

__itt_clock_domain *pi_itt_clock_domain_create(__itt_get_clock_info_fn read, void *data)
{
	struct clock *clock = read ? pi_itt_allocate(sizeof(*clock)) : NULL;

	if (!clock)
		return NULL;
	clock->public = (__itt_clock_domain){ .fn = read, .fn_data = data, .extra2 = clock };
	reset(clock);
	clock->older = clocks;
	while (!atomic_compare_exchange_weak(&clocks, &clock->older, clock))
		continue;
	return &clock->public;
}

void pi_itt_clock_domain_reset(void)
{
	for (struct clock *clock = clocks; clock; clock = clock->older)
		reset(clock);
}

__itt_timestamp pi_itt_get_timestamp(void)
{
	return pi_now();
}

uint64_t pi_itt_time(const __itt_clock_domain *domain, unsigned long long timestamp)
{
	const struct clock *clock = domain ? domain->extra2 : NULL;
	struct tie tie;
	unsigned resets;

	if (timestamp == __itt_timestamp_none)
		return 0;
	if (!domain)
		return timestamp <= INT64_MAX ? timestamp : 0;
	if (clock != (const void *)domain)
		return 0;
	do {
		resets = clock->resets;
		tie = clock->ties[resets % 2];
		atomic_thread_fence(memory_order_acquire);
	} while (resets != clock->resets);
	if (tie.info.clock_freq == 0)
		return 0;

	__int128 since = (__int128)(int64_t)(timestamp - tie.info.clock_base) * PI_SECOND /
			 tie.info.clock_freq;
	__int128 ns = tie.ns + since;
	return ns < 1 ? 1 : ns > INT64_MAX ? INT64_MAX : (uint64_t)ns;
}
