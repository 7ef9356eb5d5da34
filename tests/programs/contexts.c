/* Two coroutines whose stacks differ only in their outermost function. */
#include <ucontext.h>

#include "work.h"

#define STACK_SIZE (64 << 10)

static ucontext_t scheduler, coroutines[2];

/* Each outermost function has a leaf of its own, which tells whose a sample is. */
#define LEAF(name, steps)       \
	FRAME void name(void)   \
	{                       \
		compute(steps); \
	}

LEAF(for_first, 20000)
LEAF(for_second, 20001)
LEAF(for_left, 20002)
LEAF(for_right, 20003)

static void (*volatile leaf)(void);

FRAME void descend(int depth)
{
	if (depth > 0)
		descend(depth - 1);
	else
		leaf();
	KEEP_FRAME();
}

FRAME void first(void)
{
	for (;;) {
		leaf = for_first;
		descend(40);
		swapcontext(&coroutines[0], &scheduler);
	}
}

FRAME void second(void)
{
	for (;;) {
		leaf = for_second;
		descend(40);
		swapcontext(&coroutines[1], &scheduler);
	}
}

/* These have frames of one size, so the same pcs and stack pointers recur under both. */
FRAME void left(void)
{
	leaf = for_left;
	descend(40);
	KEEP_FRAME();
}

FRAME void right(void)
{
	leaf = for_right;
	descend(40);
	KEEP_FRAME();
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
		right();
	}
	return 0;
}
