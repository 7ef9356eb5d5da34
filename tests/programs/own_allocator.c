/* Brings an allocator that, like jemalloc, makes system calls as it starts and cannot be
 * re-entered. */
#include <dlfcn.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "work.h"

static _Alignas(4096) char heap[1 << 22];
static size_t used;

static void start(void)
{
	static volatile bool starting;

	if (starting)
		abort();
	starting = true;
	if (syscall(SYS_close, -1) != -1 || errno != EBADF || prctl(PR_GET_DUMPABLE) != 1 ||
	    mprotect(heap, sizeof(heap), PROT_READ | PROT_WRITE) != 0)
		abort();
	used = 16;
}

void *calloc(size_t count, size_t size)
{
	size_t room = (count * size + 15) / 16 * 16;

	if (!used)
		start();
	return heap + __atomic_fetch_add(&used, room, __ATOMIC_RELAXED);
}

void *malloc(size_t size)
{
	return calloc(1, size);
}

void *realloc(void *old, size_t size)
{
	return memmove(calloc(1, size), old ?: heap, old ? size : 0);
}

void free(void *block __attribute__((unused)))
{
}

/* It allocates, as in glibc up to 2.33 but for Red Hat's. The tail call keeps RTLD_NEXT's meaning.
 */
void *dlsym(void *handle, const char *name)
{
	if (!used)
		start();

	void *(*next)(void *, const char *) = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
	return next(handle, name);
}

/* Before any library's constructor, as when the C++ runtime allocates. */
static void allocate_early(void)
{
	start();
}
__attribute__((used, section(".preinit_array"))) static void (*early)(void) = allocate_early;

FRAME double work(void)
{
	return burn(300);
}

int main(void)
{
	print_truth("work", work());
	return 0;
}
