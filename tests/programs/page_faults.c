/* Takes 15000 page faults in touch_many(), 5000 in touch_few(), and none while it computes. */
#include <sys/mman.h>
#include <unistd.h>

#include "work.h"

static void touch(size_t pages)
{
	size_t page = getpagesize(), size = pages * page;
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(memory != MAP_FAILED);
	/* This fails only where the kernel has no huge pages anyway. */
	madvise(memory, size, MADV_NOHUGEPAGE);
	for (size_t i = 0; i < pages; i++) {
		memory[i * page] = 1;
		compute(5000);
	}
	CHECK(munmap(memory, size) == 0);
}

FRAME void touch_many(void)
{
	touch(15000);
	KEEP_FRAME();
}

FRAME void touch_few(void)
{
	touch(5000);
	KEEP_FRAME();
}

FRAME void touch_none(void)
{
	compute(50000000);
}

int main(void)
{
	touch_many();
	touch_few();
	touch_none();
	return 0;
}
