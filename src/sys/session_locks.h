/*
 * session_locks.h: what the user's processes are measuring right now. A mark is a lock on one byte
 * of a file in the runtime folder, so the kernel removes it when its process ends or calls exec. A
 * child of fork() has none of its parent's. Not async-signal-safe.
 */
#ifndef PI_SYS_SESSION_LOCKS_H
#define PI_SYS_SESSION_LOCKS_H

#include <stdbool.h>
#include <stdint.h>

enum pi_mark {
	PI_MARK_TPROF,
	PI_MARK_STACKS,
	PI_MARK_AI,
	PI_MARK_PTT,
	PI_MARK_INTERRUPTS,
	PI_MARK_DISPATCHER,
};

/*
 * Whom a mark is about: 0 for nobody in particular, or a process's identity. With this bit it is
 * about that process's descendants instead; the bit alone means every process.
 */
#define PI_MARK_DESCENDANTS (UINT64_C(1) << 56)

/* Marks nest. Without a usable runtime folder, only this process sees them. */
void pi_mark_set(enum pi_mark mark, uint64_t whom);
void pi_mark_clear(enum pi_mark mark, uint64_t whom);

bool pi_mark_is_set(enum pi_mark mark, uint64_t whom);
bool pi_mark_is_set_for_anybody(enum pi_mark mark);

/* Whoever sets marks under a lock, or in a fork handler, calls this before pthread_atfork(). */
void pi_marks_watch_forks(void);

#endif
