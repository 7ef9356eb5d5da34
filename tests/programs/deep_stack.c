/* Spends its time under 1 MB of stack, and prints how many frames of descend() that is. Given
 * "stop", it stops its parent meanwhile. */
#include <signal.h>
#include <unistd.h>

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

int main(int argc, char **argv)
{
	int stops = argc > 1 && strcmp(argv[1], "stop") == 0;

	top = (uintptr_t)__builtin_frame_address(0);
	CHECK(!stops || kill(getppid(), SIGSTOP) == 0);
	printf("%d\n", descend());
	CHECK(!stops || kill(getppid(), SIGCONT) == 0);
	return 0;
}
