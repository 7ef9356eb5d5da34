/* The start of libpinspect-malloc.so. The loader and other libraries allocate before its
 * constructor has run. */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>

#include "agent/heap/blocks.h"
#include "agent/heap/wrappers.h"
#include "agent/sampler/libc.h"

static bool is_finding;

/* False within the look-up itself. */
static bool find(void)
{
	int saved_errno = errno;

	if (is_finding)
		return false;
	is_finding = true;
	pi_allocator_find(RTLD_NEXT);
	errno = saved_errno;
	return true;
}

void pi_allocator_find_next(void)
{
	find();
}

/* Until glibc 2.34, dlsym() asks for a block, but does without one. */
#define FIRST(type, name, failure, parameters, arguments)                \
	static type first_##name parameters                              \
	{                                                                \
		return find() ? pi_allocator.name arguments : (failure); \
	}

FIRST(void *, malloc, NULL, (size_t size), (size))
FIRST(void *, calloc, NULL, (size_t count, size_t size), (count, size))
FIRST(void *, realloc, NULL, (void *block, size_t size), (block, size))
FIRST(void *, memalign, NULL, (size_t alignment, size_t size), (alignment, size))
FIRST(void *, aligned_alloc, NULL, (size_t alignment, size_t size), (alignment, size))
FIRST(void *, valloc, NULL, (size_t size), (size))
FIRST(int, posix_memalign, ENOMEM, (void **block, size_t alignment, size_t size),
      (block, alignment, size))

static void first_free(void *block)
{
	if (block && find())
		pi_allocator.free(block);
}

/* An allocator that is starting, with its lock held, must not be made to allocate. */
static void *first_mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	return (void *)pi_libc_result(
		pi_syscall(SYS_mmap, address, size, protection, flags, fd, offset));
}

static int first_munmap(void *address, size_t size)
{
	return (int)pi_libc_result(pi_syscall(SYS_munmap, address, size));
}

static void *first_mremap(void *address, size_t old_size, size_t size, int flags, void *target)
{
	return (void *)pi_libc_result(
		pi_syscall(SYS_mremap, address, old_size, size, flags, target));
}

struct pi_allocator pi_allocator = {
#define X(name) .name = (void *)first_##name,
	PI_HEAP_FUNCTIONS(X)
#undef X
};

__attribute__((constructor)) static void start(void)
{
	find();
	pi_agent.wraps_malloc = true;
	pthread_atfork(NULL, NULL, pi_blocks_forget);
}
