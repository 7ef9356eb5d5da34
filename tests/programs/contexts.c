/* Two coroutines whose stacks differ only in their outermost function. The second works three times
 * as long. */
#include <ucontext.h>

#include "work.h"

#define STACK_SIZE (64 << 10)

static ucontext_t scheduler, coroutines[2];

FRAME void descend(int depth)
{
	if (depth > 0)
		descend(depth - 1);
	else
		compute(20000);
	KEEP_FRAME();
}

FRAME void first(void)
{
	for (;;) {
		descend(40);
		swapcontext(&coroutines[0], &scheduler);
	}
}

FRAME void second(void)
{
	for (;;) {
		for (int i = 0; i < 3; i++)
			descend(40);
		swapcontext(&coroutines[1], &scheduler);
	}
}

/* These have frames of one size, so the same pc and stack pointer recur under both. */
FRAME void left(void)
{
	descend(40);
	KEEP_FRAME();
}

FRAME void right(void)
{
	descend(40);
	__asm__ volatile("nop");
}

FRAME void prepare(int i, void (*function)(void))
{
	static char stacks[2][STACK_SIZE];

	CHECK(getcontext(&coroutines[i]) == 0);
	coroutines[i].uc_stack = (stack_t){ .ss_sp = stacks[i], .ss_size = STACK_SIZE };
	makecontext(&coroutines[i], function, 0);
}

int main(void)
{
	prepare(0, first);
	prepare(1, second);
	while (cpu_ms() < 2000) {
		swapcontext(&scheduler, &coroutines[0]);
		swapcontext(&scheduler, &coroutines[1]);
		left();
		for (int i = 0; i < 3; i++)
			right();
	}
	return 0;
}
