/* session_locks.h: what the user's processes are measuring right now. A session lock is a lock on
 * one byte of a file in the runtime folder, so the kernel removes it when its process ends or calls
 * exec. A child of fork() has none of its parent's. Not async-signal-safe. */
#ifndef PI_SYS_SESSION_LOCKS_H
#define PI_SYS_SESSION_LOCKS_H

#include <stdbool.h>
#include <stdint.h>

enum pi_session_lock {
	PI_LOCK_TPROF,
	PI_LOCK_STACKS,
	PI_LOCK_AI,
	PI_LOCK_PTT,
	PI_LOCK_INTERRUPTS,
	PI_LOCK_DISPATCHER,
};

/* A lock's target: 0 for nobody in particular, or a process's identity. With this bit it is that
 * process's descendants instead; the bit alone means every process. */
#define PI_LOCK_DESCENDANTS (UINT64_C(1) << 56)

/* Marks nest. Without a usable runtime folder, only this process sees them. */
void pi_session_lock_take(enum pi_session_lock kind, uint64_t whom);
void pi_session_lock_release(enum pi_session_lock kind, uint64_t whom);

bool pi_session_lock_is_held(enum pi_session_lock kind, uint64_t whom);
bool pi_session_lock_is_held_for_anybody(enum pi_session_lock kind);

/* Code that takes session locks under a mutex, or in a fork handler, calls this before
 * pthread_atfork(). */
void pi_session_locks_watch_forks(void);

#endif
