/* wall_poll.h: reads a thread's stack without stopping or waking the thread.
 *
 * /proc has the stack pointer and pc of a blocked thread only. A thread that has been woken and
 * waits for a CPU, or that works in the kernel, is found by trying the places where it has blocked
 * before: any other call would have overwritten a return address on the way there. */
#ifndef PI_RECORD_SOURCES_OFFCPU_WALL_POLL_H
#define PI_RECORD_SOURCES_OFFCPU_WALL_POLL_H

#include "record/sources/offcpu/wall_stacks.h"

#define PI_WAIT_SITES 4
#define PI_OWN_CALLS 16

/* Recent time in one place: for which polls found a thread there, and for which it ran there. */
struct pi_unblocked {
	double polled_ns, ran_ns;
};

struct pi_wait_site {
	uint64_t sp, pc;
	const struct pi_wall_stack *stack; /* the latest there, or NULL */
	struct pi_unblocked unblocked;
};

/* What earlier polls have found of a thread. A zeroed struct knows nothing. */
struct pi_poll_memory {
	struct pi_wait_site sites[PI_WAIT_SITES]; /* the latest first */
	uint32_t copy_size;
	/* The frames at which the thread's latest samples of CPU time left the way to those
	 * places. */
	uint32_t own_calls[PI_OWN_CALLS];
	unsigned samples;
};

/* A polled stack is valid only if the thread did not switch between the two times. */
struct pi_stack_poll {
	uint64_t from_ns, to_ns;
	/* NULL unless the thread is in a system call in which it has blocked. */
	struct pi_wall_stack *stack;
	struct pi_wall_stack *near; /* else perhaps the callers that it shares with such a call */
	const struct pi_wall_stack *kernel; /* or NULL */
	bool is_blocked;
	uint8_t state;		  /* if it is blocked */
	struct pi_wait_site site; /* if it is blocked */
};

/* Returns false if the thread has ended. */
bool pi_wall_poll(struct pi_thread_table *table, struct pi_thread_entry *entry,
		  struct pi_stack_poll *poll);

/* Remembers the place of a poll that is known to be valid. */
void pi_wall_poll_confirm(struct pi_poll_memory *memory, const struct pi_stack_poll *poll);

/* Takes the stack of a sample of CPU time. */
void pi_wall_poll_on_sample(struct pi_poll_memory *memory, const struct pi_wall_stack *sample);

/* For a poll with `near`: whether the thread does its own work in that call. */
bool pi_wall_poll_is_in_own_code(const struct pi_poll_memory *memory,
				 const struct pi_stack_poll *poll);

#endif
