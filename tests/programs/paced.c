/* Paces itself by the clock, with a period that divides every length of the kernel's tick. */
#include <poll.h>
#include <signal.h>
#include <sys/time.h>

#include "work.h"

#define PERIOD_MS 1.0

__attribute__((always_inline)) static inline void spin_until(double ms)
{
	while (wall_ms() < ms)
		compute(100);
}

FRAME void first(double until_ms)
{
	spin_until(until_ms);
	__asm__ volatile("nop");
}

FRAME void second(double until_ms)
{
	spin_until(until_ms);
}

static void in_step(void)
{
	double origin = wall_ms(), in_first = 0, start = cpu_ms(), before;
	while ((before = cpu_ms()) - start < 1500) {
		double period = origin + (long)((wall_ms() - origin) / PERIOD_MS) * PERIOD_MS;
		first(period + 0.3 * PERIOD_MS);
		in_first += cpu_ms() - before;
		second(period + PERIOD_MS);
	}
	print_truth("first", in_first);
	print_truth("second", before - start - in_first);
}

static volatile sig_atomic_t calls;

static void call_kernel(int number)
{
	(void)number;
	calls += cpu_ms() > 0;
}

/* Each stretch is long enough for a sampler to conclude that this thread never waits. */
static void then_waits(void)
{
	struct sigaction action = { .sa_handler = call_kernel }, seen;
	for (int ms = 40; ms < 300; ms *= 2) {
		for (double start = cpu_ms(); cpu_ms() - start < ms;)
			second(wall_ms() + 0.5);
		CHECK(poll(NULL, 0, 6) == 0);
	}
	CHECK(sigaction(SIGSYS, NULL, &seen) == 0 && seen.sa_handler == SIG_DFL);

	sigfillset(&action.sa_mask);
	CHECK(sigaction(SIGALRM, &action, NULL) == 0);
	CHECK(setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 700 }, { 0, 700 } }, NULL) == 0);
	while (calls < 200)
		second(wall_ms() + 0.5);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "in-step", in_step },
		{ "then-waits", then_waits },
		{ 0 },
	};
	return run_scenario(scenarios, argc, argv);
}
