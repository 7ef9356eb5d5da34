/* wrappers.h: what stands in front of the allocator, whether it is preloaded or patched in. */
#ifndef PI_AGENT_HEAP_WRAPPERS_H
#define PI_AGENT_HEAP_WRAPPERS_H

#include <malloc.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

/* clang-format off */
#define PI_HEAP_FUNCTIONS(X) \
	X(malloc) X(calloc) X(realloc) X(free) X(posix_memalign) X(aligned_alloc) X(memalign) \
	X(valloc) X(mmap) X(munmap) X(mremap)

/* C++'s operators: with an alignment, with nothrow, and for delete with a size. */
#define PI_NEW_OPERATORS(X) \
	X(_Znwm) X(_ZnwmRKSt9nothrow_t) \
	X(_Znam) X(_ZnamRKSt9nothrow_t) \
	X(_ZnwmSt11align_val_t) X(_ZnwmSt11align_val_tRKSt9nothrow_t) \
	X(_ZnamSt11align_val_t) X(_ZnamSt11align_val_tRKSt9nothrow_t)

#define PI_DELETE_OPERATORS(X) \
	X(_ZdlPv) X(_ZdlPvm) X(_ZdlPvRKSt9nothrow_t) \
	X(_ZdaPv) X(_ZdaPvm) X(_ZdaPvRKSt9nothrow_t) \
	X(_ZdlPvSt11align_val_t) X(_ZdlPvmSt11align_val_t) X(_ZdlPvSt11align_val_tRKSt9nothrow_t) \
	X(_ZdaPvSt11align_val_t) X(_ZdaPvmSt11align_val_t) X(_ZdaPvSt11align_val_tRKSt9nothrow_t)
/* clang-format on */

/* Further arguments pass through in their registers. */
typedef void *pi_new_operator(size_t size, uintptr_t second, uintptr_t third);
typedef void pi_delete_operator(void *block, uintptr_t second, uintptr_t third);

struct pi_allocator {
#define X(name) __typeof__(name) *name;
	PI_HEAP_FUNCTIONS(X)
#undef X
#define X(name) pi_new_operator *name;
	PI_NEW_OPERATORS(X)
#undef X
#define X(name) pi_delete_operator *name;
	PI_DELETE_OPERATORS(X)
#undef X
	uintptr_t code_start, code_end; /* of its library, if that is not the C library */
	bool is_found;
	bool has_operators; /* of its own, which do not call malloc */
};

extern struct pi_allocator pi_allocator;

/* Fills that in with what dlsym() finds through the handle. An operator may be NULL. */
void pi_allocator_find(void *handle);

/* The names with which the wrappers are defined: those of the C library where they are preloaded.
 */
#ifdef PI_PRELOADS_WRAPPERS
#define PI_WRAPPER(name) name

/* An operator may be the first thing that is called. */
void pi_allocator_find_next(void);
#define pi_allocator_await() (pi_allocator.is_found ? (void)0 : pi_allocator_find_next())
#else
#define pi_allocator_await() ((void)0)
#define PI_WRAPPER(name) pi_wrap_##name
#define X(name) __typeof__(name) PI_WRAPPER(name);
PI_HEAP_FUNCTIONS(X)
#undef X
#endif

#define X(name) pi_new_operator PI_WRAPPER(name);
PI_NEW_OPERATORS(X)
#undef X
#define X(name) pi_delete_operator PI_WRAPPER(name);
PI_DELETE_OPERATORS(X)
#undef X

#endif
