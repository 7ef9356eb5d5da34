#include "agent/heap/wrappers.h"

#include <dlfcn.h>
#include <link.h>
#include <stdarg.h>

#include "agent/heap/blocks.h"

#ifdef PI_PRELOADS_WRAPPERS
#define WRAPPER(type, name) PI_EXPORT type name
#else
#define WRAPPER(type, name) type PI_WRAPPER(name)

struct pi_allocator pi_allocator;
#endif

static int find_code(struct dl_phdr_info *object, size_t size PI_UNUSED, void *context)
{
	struct pi_allocator *found = context;

	for (const ElfW(Phdr) *part = object->dlpi_phdr;
	     part < object->dlpi_phdr + object->dlpi_phnum; part++) {
		uintptr_t start = object->dlpi_addr + part->p_vaddr;

		if (part->p_type != PT_LOAD || (uintptr_t)found->malloc - start >= part->p_memsz)
			continue;
		if ((uintptr_t)found->munmap - start >= part->p_memsz ||
		    !strstr(object->dlpi_name, "/libc")) {
			found->code_start = start;
			found->code_end = start + part->p_memsz;
		}
		return 1;
	}
	return 0;
}

static bool is_in_allocator(const struct pi_allocator *allocator, const void *code)
{
	return (uintptr_t)code >= allocator->code_start && (uintptr_t)code < allocator->code_end;
}

void pi_allocator_find(void *handle)
{
	struct pi_allocator found = { 0 };

#define X(name) found.name = dlsym(handle, #name);
	PI_HEAP_FUNCTIONS(X)
	/* A look-up that fails allocates its message. */
	pi_allocator = found;
	PI_NEW_OPERATORS(X)
	PI_DELETE_OPERATORS(X)
#undef X
	dlerror();
	dl_iterate_phdr(find_code, &found);
	found.is_found = true;
	found.has_operators = is_in_allocator(&found, found._Znwm);
	pi_allocator = found;
}

#define ALLOCATE(size, call) (pi_block_passes(size) ? (call) : pi_block_sample((call), size))

/* The usual way is a jump, which saves no register. */
static __attribute__((noinline)) void *sample_malloc(size_t size)
{
	return pi_block_sample(pi_allocator.malloc(size), size);
}

WRAPPER(void *, malloc)(size_t size)
{
	return pi_block_passes(size) ? pi_allocator.malloc(size) : sample_malloc(size);
}

static __attribute__((noinline)) void free_followed(void *block)
{
	pi_block_tell_freed(pi_block_take(block));
	pi_allocator.free(block);
}

WRAPPER(void, free)(void *block)
{
	if (pi_block_may_be_followed(block))
		free_followed(block);
	else
		pi_allocator.free(block);
}

WRAPPER(void *, calloc)(size_t count, size_t size)
{
	return ALLOCATE(count * size, pi_allocator.calloc(count, size));
}

static uint32_t take(const void *block)
{
	return pi_block_may_be_followed(block) ? pi_block_take(block) : 0;
}

/* A block that could not be changed is still there. */
static void settle(const void *block, uint32_t number, bool is_gone)
{
	if (is_gone)
		pi_block_tell_freed(number);
	else
		pi_block_follow(block, number);
}

WRAPPER(void *, realloc)(void *block, size_t size)
{
	uint32_t number = take(block);
	void *moved = pi_allocator.realloc(block, size);

	if (number)
		settle(block, number, moved || size == 0);
	return ALLOCATE(size, moved);
}

WRAPPER(int, posix_memalign)(void **block, size_t alignment, size_t size)
{
	int error = pi_allocator.posix_memalign(block, alignment, size);

	if (error == 0 && !pi_block_passes(size))
		pi_block_sample(*block, size);
	return error;
}

WRAPPER(void *, aligned_alloc)(size_t alignment, size_t size)
{
	return ALLOCATE(size, pi_allocator.aligned_alloc(alignment, size));
}

WRAPPER(void *, memalign)(size_t alignment, size_t size)
{
	return ALLOCATE(size, pi_allocator.memalign(alignment, size));
}

WRAPPER(void *, valloc)(size_t size)
{
	return ALLOCATE(size, pi_allocator.valloc(size));
}

/* A runtime that reserves room and commits parts of it later manages that memory itself, and so
 * does the allocator. */
WRAPPER(void *, mmap)(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	void *block = pi_allocator.mmap(address, size, protection, flags, fd, offset);

	if (block == MAP_FAILED || !(protection & PROT_WRITE) ||
	    (flags & (MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE)) != MAP_ANONYMOUS ||
	    is_in_allocator(&pi_allocator, __builtin_return_address(0)))
		return block;
	return ALLOCATE(size, block);
}

#ifdef PI_PRELOADS_WRAPPERS
PI_EXPORT __typeof__(mmap64) mmap64 __attribute__((alias("mmap")));
#endif

WRAPPER(int, munmap)(void *block, size_t size)
{
	if (!is_in_allocator(&pi_allocator, __builtin_return_address(0)))
		pi_block_tell_freed(take(block));
	return pi_allocator.munmap(block, size);
}

WRAPPER(void *, mremap)(void *block, size_t old_size, size_t size, int flags, ...)
{
	va_list rest;

	va_start(rest, flags);
	void *target = va_arg(rest, void *);
	va_end(rest);

	uint32_t number =
		is_in_allocator(&pi_allocator, __builtin_return_address(0)) ? 0 : take(block);
	void *moved = pi_allocator.mremap(block, old_size, size, flags, target);
	if (!number)
		return moved;
	settle(block, number, moved != MAP_FAILED);
	return moved == MAP_FAILED ? moved : ALLOCATE(size, moved);
}

/* Some of its operators come back through our other wrappers, which have then counted. */
static void *new_by_allocator(pi_new_operator *real, size_t size, uintptr_t second, uintptr_t third)
{
	uint32_t left = *pi_countdown_of(size);
	void *block = real(size, second, third);

	return *pi_countdown_of(size) != left ? block : ALLOCATE(size, block);
}

/* A C program has no operators until it loads a library with them, outside our scope. They do as
 * these do, and know what to throw when memory is out. */
static void *new_without_operator(const char *name, const void *caller, size_t size,
				  uintptr_t second, uintptr_t third)
{
	void *block = strstr(name, "align") ? PI_WRAPPER(memalign)(second, size ?: 1)
					    : PI_WRAPPER(malloc)(size ?: 1);
	Dl_info library;

	if (block)
		return block;

	void *handle = dladdr(caller, &library) ? dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
						: NULL;
	pi_new_operator *own = handle ? dlsym(handle, name) : NULL;
	if (own && dladdr(own, &library) && !strstr(library.dli_fname, "/libpinspect"))
		return own(size, second, third);
	if (!strstr(name, "nothrow"))
		abort();
	return NULL;
}

#define X(name)                                                                                 \
	WRAPPER(void *, name)(size_t size, uintptr_t second, uintptr_t third)                   \
	{                                                                                       \
		pi_allocator_await();                                                           \
		if (pi_allocator.has_operators && pi_allocator.name)                            \
			return new_by_allocator(pi_allocator.name, size, second, third);        \
		return pi_allocator.name                                                        \
			       ? pi_allocator.name(size, second, third)                         \
			       : new_without_operator(#name, __builtin_return_address(0), size, \
						      second, third);                           \
	}
PI_NEW_OPERATORS(X)
#undef X

#define X(name)                                                                    \
	WRAPPER(void, name)(void *block, uintptr_t second, uintptr_t third)        \
	{                                                                          \
		if (pi_allocator.has_operators && pi_block_may_be_followed(block)) \
			pi_block_tell_freed(pi_block_take(block));                 \
		if (pi_allocator.name)                                             \
			pi_allocator.name(block, second, third);                   \
		else                                                               \
			PI_WRAPPER(free)(block);                                   \
	}
PI_DELETE_OPERATORS(X)
#undef X
