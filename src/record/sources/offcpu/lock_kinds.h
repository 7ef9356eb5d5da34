/* lock_kinds.h: tells which futexes are locks, and reads their names and owners. */
#ifndef PI_RECORD_SOURCES_OFFCPU_LOCK_KINDS_H
#define PI_RECORD_SOURCES_OFFCPU_LOCK_KINDS_H

#include "record/core/targets.h"
#include "record/sources/offcpu/native_locks.h"

enum pi_lock_kind {
	PI_LOCK_UNJUDGED,
	PI_NO_LOCK,
	PI_LOCK_MUTEX,
	PI_LOCK_READ_WRITE,
	PI_LOCK_OF_LIBC,
	PI_LOCK_RUST_MUTEX,
	PI_LOCK_RUST_READ_WRITE,
};

enum pi_lock_kind pi_lock_kind_of(const struct pi_names *names, const struct pi_wall_stack *stack,
				  struct pi_futex_call call);

/* The address of the lock that has this futex. */
uint64_t pi_lock_address(enum pi_lock_kind kind, uint64_t futex);

/* The symbol of the variable that has the lock, else the name of its type. */
const char *pi_lock_name(struct pi_process *process, enum pi_lock_kind kind, uint64_t address);
const char *pi_lock_type_name(enum pi_lock_kind kind);

/* The id in its own PID namespace of the thread that holds the lock now, or 0. */
uint32_t pi_lock_owner(struct pi_process *process, enum pi_lock_kind kind, uint64_t address);

/* False for a mutex that was taken again before the waiter that it woke has run. */
bool pi_lock_has_waiters(struct pi_process *process, enum pi_lock_kind kind, uint64_t address);

#endif
