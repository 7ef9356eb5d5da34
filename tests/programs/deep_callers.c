/* Stacks that the kernel's copy does not hold, whose callers change or whose frames are large. */
#include <unistd.h>

#include "work.h"

#define FRAMES 600 /* of 200 bytes or more */

/* Not an argument, so that both callers leave the same bytes on the stack. */
static void (*volatile leaf)(void);
static volatile double leaf_ms;

FRAME void under_first(void)
{
	burn(leaf_ms);
}

FRAME void under_second(void)
{
	burn(leaf_ms);
	KEEP_FRAME();
}

FRAME int descend(int frames)
{
	volatile char padding[200] = { 1 };

	if (frames > 0)
		descend(frames - 1);
	else
		leaf();
	return padding[0];
}

FRAME void first(void)
{
	leaf = under_first;
	descend(FRAMES);
	KEEP_FRAME();
}

FRAME void second(void)
{
	leaf = under_second;
	descend(FRAMES);
	KEEP_FRAME();
}

static void take_turns(double ms, unsigned pause_us)
{
	leaf_ms = ms;
	while (cpu_ms() < 600) {
		first();
		second();
		usleep(pause_us);
	}
}

static void quick_turns(void)
{
	take_turns(0.7, 0);
}

static void slow_turns(void)
{
	take_turns(20, 0);
}

static void turns_and_pauses(void)
{
	take_turns(3, 3000);
}

FRAME void fill(volatile char *buffer, size_t size)
{
	for (size_t i = 0; i < size; i++)
		buffer[i]++;
}

FRAME void with_buffer(void)
{
	volatile char buffer[200 << 10] = { 0 };

	while (cpu_ms() < 400)
		fill(buffer, sizeof(buffer));
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "quick-turns", quick_turns },
		{ "slow-turns", slow_turns },
		{ "turns-and-pauses", turns_and_pauses },
		{ "buffer", with_buffer },
		{ 0 },
	};
	return run_scenario(scenarios, argc, argv);
}
