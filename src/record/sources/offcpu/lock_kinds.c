#include "record/sources/offcpu/lock_kinds.h"

#include <linux/futex.h>

/* Fields of glibc's locks, which static initialisers have made part of its ABI. */
#define MUTEX_OWNER 8
#define RWLOCK_WRITER 24
#define CONTENDED 2

/* FUTEX_LOCK_PI2 */
#define LOCK_PI_BY_CLOCK 13

/* A lock's function is at most this far from the system call. */
#define INNER_FRAMES 6

static const struct {
	const char *part; /* of a name that may be mangled */
	enum pi_lock_kind kind;
} functions[] = {
	{ "pthread_mutex_", PI_LOCK_MUTEX },
	{ "pthread_rwlock_", PI_LOCK_READ_WRITE },
	{ "lll_lock_wait_private", PI_LOCK_OF_LIBC },
	{ "Mutex14lock_contended", PI_LOCK_RUST_MUTEX },
	{ "RwLock14read_contended", PI_LOCK_RUST_READ_WRITE },
	{ "RwLock15write_contended", PI_LOCK_RUST_READ_WRITE },
};

static const struct pi_function *function_at(const struct pi_names *names,
					     const struct pi_wall_stack *stack, uint32_t from_leaf)
{
	return pi_names_function(names,
				 pi_wall_function_at(names, stack, stack->depth - 1 - from_leaf));
}

/* Those of a mutex that is robust or inherits priority, whose function has no exported name. */
static bool names_an_owner(struct pi_futex_call call)
{
	uint32_t command = call.operation & FUTEX_CMD_MASK;

	return command == FUTEX_LOCK_PI || command == LOCK_PI_BY_CLOCK ||
	       (call.value & FUTEX_WAITERS && (call.value & ~FUTEX_WAITERS) - 1 < 1 << 22);
}

enum pi_lock_kind pi_lock_kind_of(const struct pi_names *names, const struct pi_wall_stack *stack,
				  struct pi_futex_call call)
{
	enum pi_lock_kind kind = PI_NO_LOCK;
	bool is_in_futex = false;

	for (uint32_t i = 0; i < PI_MIN(stack->depth, INNER_FRAMES); i++) {
		const struct pi_function *function = function_at(names, stack, i);
		const char *name = pi_names_string(names, function->name);
		const char *path =
			pi_names_string(names, pi_names_module(names, function->module)->path);

		/* The JVM's own locks are how it parks its threads. */
		if (strstr(path, "/libjvm.so") || strstr(path, "/libpinspect"))
			return PI_NO_LOCK;
		for (size_t each = 0; kind == PI_NO_LOCK && each < PI_COUNT(functions); each++)
			if (strstr(name, functions[each].part))
				kind = functions[each].kind;
		if (i == 0)
			is_in_futex = (!*name || strstr(name, "futex")) &&
				      (strstr(path, "/libc") || strstr(path, "/libpthread"));
	}
	return kind == PI_NO_LOCK && is_in_futex && names_an_owner(call) ? PI_LOCK_MUTEX : kind;
}

/* A read-write lock has futexes at 8 and 12. Its first word is one only while writers are
 * preferred. */
uint64_t pi_lock_address(enum pi_lock_kind kind, uint64_t futex)
{
	return kind == PI_LOCK_READ_WRITE ? (futex & ~(uint64_t)7) - 8 : futex;
}

const char *pi_lock_type_name(enum pi_lock_kind kind)
{
	static const char *const names[] = {
		[PI_LOCK_MUTEX] = "pthread_mutex_t",
		[PI_LOCK_READ_WRITE] = "pthread_rwlock_t",
		[PI_LOCK_OF_LIBC] = "[lock of the C library]",
		[PI_LOCK_RUST_MUTEX] = "std::sync::Mutex",
		[PI_LOCK_RUST_READ_WRITE] = "std::sync::RwLock",
	};

	return names[kind];
}

const char *pi_lock_name(struct pi_process *process, enum pi_lock_kind kind, uint64_t address)
{
	struct pi_symbol symbol;

	for (const struct pi_mapping *mapping = process->mappings.items;
	     mapping < pi_vector_end(&process->mappings); mapping++)
		if (mapping->module && mapping->module->elf &&
		    pi_elf_variable_at(mapping->module->elf, address - mapping->bias, &symbol))
			return symbol.name;
	return pi_lock_type_name(kind);
}

static uint32_t field_at(struct pi_process *process, uint64_t address)
{
	uint32_t field = 0;

	pi_memory_gather(&process->memory, &(struct iovec){ (void *)address, sizeof(field) }, 1,
			 &field, sizeof(field));
	return field;
}

uint32_t pi_lock_owner(struct pi_process *process, enum pi_lock_kind kind, uint64_t address)
{
	return kind == PI_LOCK_MUTEX	    ? field_at(process, address + MUTEX_OWNER)
	       : kind == PI_LOCK_READ_WRITE ? field_at(process, address + RWLOCK_WRITER)
					    : 0;
}

bool pi_lock_has_waiters(struct pi_process *process, enum pi_lock_kind kind, uint64_t address)
{
	uint32_t futex = kind == PI_LOCK_MUTEX ? field_at(process, address) : CONTENDED;

	return futex == CONTENDED || futex & FUTEX_WAITERS;
}
