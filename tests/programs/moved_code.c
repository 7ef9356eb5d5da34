/*
 * moved_code WAY [wait]: moves its code to anonymous memory at the same address, as loaders of huge
 * pages do, and works there. With `wait`, it prints "ready PID" and works until its input ends.
 */
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include "work.h"

extern char etext[];

FRAME void hot(double ms)
{
	burn(ms);
}

int main(int argc, char **argv)
{
	uintptr_t page = (uintptr_t)getpagesize();
	uintptr_t start =
		((uintptr_t)hot < (uintptr_t)main ? (uintptr_t)hot : (uintptr_t)main) & -page;
	size_t size = (((uintptr_t)etext + page - 1) & -page) - start;
	char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(argc > 1 && copy != MAP_FAILED);
	CHECK(mprotect(memcpy(copy, (void *)start, size), size, PROT_READ | PROT_EXEC) == 0);
	CHECK(mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) != MAP_FAILED);
	/* The kernel tells of this, though not of mremap(). */
	if (strcmp(argv[1], "protected") == 0)
		CHECK(mprotect((void *)start, size, PROT_READ | PROT_WRITE | PROT_EXEC) == 0 &&
		      mprotect((void *)start, size, PROT_READ | PROT_EXEC) == 0);
	if (argc > 2)
		dprintf(STDOUT_FILENO, "ready %d\n", getpid());
	do
		hot(argc > 2 ? 5 : 200);
	while (argc > 2 && poll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1, 0) == 0);
	return 0;
}
