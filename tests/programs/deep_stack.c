/* Spends its time under 1 MB of stack, and prints how many frames of descend() that is. */
#include "work.h"

static uintptr_t top;

FRAME void bottom(void)
{
	burn(400);
}

FRAME int descend(void)
{
	volatile char padding[200] = { 1 };
	int below = 0;
	if (top - (uintptr_t)padding < 1 << 20)
		below = descend();
	else
		bottom();
	return below + padding[0];
}

int main(void)
{
	top = (uintptr_t)__builtin_frame_address(0);
	printf("%d\n", descend());
	return 0;
}
