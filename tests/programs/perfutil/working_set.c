/* working_set MB: reads that much of the file in $DATA three times over; without one, fills memory.
 */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../work.h"

int main(int argc, char **argv)
{
	CHECK(argc > 1);
	size_t size = strtoul(argv[1], NULL, 10) << 20, page = (size_t)getpagesize();
	const char *path = getenv("DATA");
	volatile char *memory =
		path ? mmap(NULL, size, PROT_READ, MAP_SHARED, open(path, O_RDONLY), 0)
		     : mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(memory != MAP_FAILED);
	for (int pass = 0; pass < 3; pass++) {
		for (size_t at = 0; at < size; at += page) {
			if (path)
				(void)memory[at];
			else
				memory[at] = 1;
		}
	}
	/* A trial run must have the time to see the file, also on a busy machine. */
	usleep(100000);
}
