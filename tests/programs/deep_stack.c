/* Spends its time under 1 MB of stack, and prints how many frames of descend() that is. Given
 * "allocate", it takes 40 MB there instead, while its parent is stopped. */
#include <signal.h>
#include <unistd.h>

#include "work.h"

static uintptr_t top;
static int allocates;

FRAME void bottom(void)
{
	if (!allocates) {
		burn(400);
		return;
	}
	CHECK(kill(getppid(), SIGSTOP) == 0);
	for (int i = 0; i < 40; i++) {
		void *volatile block = malloc(1000000);
		free(block);
	}
	CHECK(kill(getppid(), SIGCONT) == 0);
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
	allocates = argc > 1 && strcmp(argv[1], "allocate") == 0;
	top = (uintptr_t)__builtin_frame_address(0);
	printf("%d\n", descend());
	return 0;
}
