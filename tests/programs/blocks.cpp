// blocks [fork]: each function allocates 40 MB in its own way, and keeps them unless it is tidy.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>
#include <sys/mman.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

#define FRAME extern "C" __attribute__((noinline))
#define REPEAT(size) for (size_t done = 0; done < 40000000; done += (size))

static void *volatile sink;

FRAME void keep_malloc()
{
	REPEAT(1000)
	sink = malloc(1000);
}

FRAME void keep_calloc()
{
	REPEAT(5000)
	sink = calloc(50, 100);
}

FRAME void keep_new()
{
	REPEAT(200)
	sink = new char[200];
}

FRAME void keep_aligned()
{
	REPEAT(4096)
	sink = operator new(4096, std::align_val_t(256));
}

FRAME void keep_mapping()
{
	REPEAT(1 << 16)
	sink = mmap(nullptr, 1 << 16, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

FRAME void tidy()
{
	REPEAT(40000)
	{
		free(sink = realloc(sink = malloc(1000), 2000));
		delete[] static_cast<char *>(sink = new char[4232]);
		munmap(sink = mmap(nullptr, 1 << 15, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
				   0),
		       1 << 15);
	}
}

FRAME void tidy_elsewhere()
{
	REPEAT(400000)
	std::thread(free, malloc(400000)).join();
}

FRAME void keep_one()
{
	sink = malloc(20000);
}

FRAME void keep_in_short_threads()
{
	REPEAT(20000)
	std::thread(keep_one).join();
}

int main(int argc, char **)
{
	keep_malloc();
	if (argc > 1 && fork() > 0)
		return wait(nullptr) < 0;
	keep_calloc();
	keep_new();
	keep_aligned();
	keep_mapping();
	tidy();
	tidy_elsewhere();
	keep_in_short_threads();
	try {
		sink = operator new(size_t(1) << 60);
	} catch (const std::bad_alloc &) {
		puts("refused");
	}
}
