/* snapshot.h: copies an interrupted thread's registers and stack into the pool. */
#ifndef PI_AGENT_SAMPLER_SNAPSHOT_H
#define PI_AGENT_SAMPLER_SNAPSHOT_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

#include "protocol/settings.h"
#include "sys/thread_state.h"

/* From any address in low..high, all up to `high` can be read. */
void pi_snapshot_set_stack(uintptr_t low, uintptr_t high);

/* Where the calling thread keeps the program's signal stack, which the kernel may not know. */
void pi_snapshot_set_signal_stack(const stack_t *stack);

/* The calling thread is about to make this memory unreadable, and it may be part of its stack. */
void pi_snapshot_avoid(uintptr_t low, uintptr_t high);

/* Some thread has been renamed. */
void pi_snapshot_names_changed(void);

/* In the child of a fork, whose thread has another id. */
void pi_snapshot_after_fork(void);

/* A sample of the interrupted context, for a handler that knows the signal to be ours. */
void pi_snapshot_sample(int source, uint32_t weight, const ucontext_t *context);

/* Another with the stack of the calling thread's last, if that is still in the pool. */
void pi_snapshot_repeat(int source, uint32_t weight);

/* As in struct pi_pool_sample. */
struct pi_payload {
	const void *bytes;
	size_t size;
	uint32_t object;
};

/* A sample of the calling thread's stack. False if it was not stored. */
bool pi_snapshot_here(enum pi_jvm_source source, uint32_t weight, struct pi_payload payload);

/* The same where the caller may be inside the allocator, or hold a lock of the C library. */
bool pi_snapshot_anywhere(enum pi_jvm_source source, uint32_t weight, struct pi_payload payload);

/* Sends a payload without a stack, about any thread. */
bool pi_snapshot_tell(enum pi_jvm_source source, uint32_t tid, uint32_t weight,
		      struct pi_payload payload);

/* Sends a payload with a copy of that thread's stack, from its stack pointer on. */
bool pi_snapshot_of(enum pi_jvm_source source, uint32_t tid, uint32_t weight,
		    struct pi_payload payload, const struct pi_regs *regs,
		    struct pi_stack_piece copy);

#endif
