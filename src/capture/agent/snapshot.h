/* snapshot.h: copies an interrupted thread's registers and stack into the pool. */
#ifndef PI_AGENT_SNAPSHOT_H
#define PI_AGENT_SNAPSHOT_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

/* From any address in low..high, all up to `high` can be read. */
void pi_snapshot_set_stack(uintptr_t low, uintptr_t high);

/* The calling thread is about to make this memory unreadable, and it may be part of its stack. */
void pi_snapshot_avoid(uintptr_t low, uintptr_t high);

/* Some thread has been renamed. */
void pi_snapshot_names_changed(void);

/* In the child of a fork, whose thread has another id. */
void pi_snapshot_after_fork(void);

/* The body of the signal handler. False if the signal is the program's own. Leaves errno alone. */
bool pi_snapshot_take(const siginfo_t *info, const ucontext_t *context);

#endif
