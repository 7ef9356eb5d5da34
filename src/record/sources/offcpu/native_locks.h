/* native_locks.h: `lock` and `holders` for the locks of native code. A wait for one is a wait of
 * wall's in a futex, so no call is wrapped, and a lock that is free costs nothing. */
#ifndef PI_RECORD_SOURCES_OFFCPU_NATIVE_LOCKS_H
#define PI_RECORD_SOURCES_OFFCPU_NATIVE_LOCKS_H

#include "record/sources/offcpu/wall_stacks.h"

#define PI_KNOWN_HOLDERS 251

/* The first arguments of the system call. */
struct pi_futex_call {
	uint64_t address;
	uint32_t operation, value;
};

struct pi_lock_holder {
	const struct pi_wall_stack *stack; /* or NULL */
	uint32_t tid;
};

/* A thread's latest wait for a lock that was seen. */
struct pi_lock_wait {
	struct pi_native_lock *lock;	  /* or NULL */
	struct pi_native_lock *last_lock; /* stays when it waits for other things */
	uint64_t seen_ns, sighted_ns;
	struct pi_lock_holder holder;
	uint64_t prepaid_ns; /* what holders has of it already */
	uint64_t credits[2];
};

struct pi_native_locks {
	int event, holders_event; /* -1 if not recorded */
	struct pi_map by_address; /* in the arena of wall's stacks */
	struct pi_map numbers;
	pi_frame_list frames;
	/* Each waits until the records have reached its time. */
	struct pi_running_owner {
		struct pi_native_lock *lock;
		uint32_t tid;
		uint64_t since_ns, time_ns;
	} owners[32];
	size_t next_owner, owner_count;
	/* Each stands for the unseen holders during waits for one lock, of about one length. */
	struct pi_known_holder {
		uint64_t key, seen_ns;
		struct pi_lock_holder holder;
	} known[PI_KNOWN_HOLDERS];
};

static inline struct pi_futex_call pi_futex_call_of(const struct pi_regs *regs)
{
	return (struct pi_futex_call){ regs->r[PI_ARGUMENT_1], (uint32_t)regs->r[PI_ARGUMENT_2],
				       (uint32_t)regs->r[PI_ARGUMENT_3] };
}

/* Takes any system call in which the thread was blocked at that time. */
void pi_native_lock_seen(struct pi_thread_table *table, struct pi_thread_entry *entry,
			 struct pi_wall_stack *stack, struct pi_futex_call call, uint64_t time_ns);

/* The thread blocks, or runs again after that. */
void pi_native_lock_on_switch(struct pi_lock_wait *wait, uint64_t time_ns);

/* Takes time that was spent waiting in a stack that has a lock. */
void pi_native_lock_spend(struct pi_thread_table *table, struct pi_thread_entry *entry,
			  const struct pi_wall_stack *stack, uint64_t ns, uint64_t end_ns);

/* All records before that time have been taken. */
void pi_native_locks_advance(struct pi_thread_table *table, uint64_t time_ns);

/* After a tick's polls: looks for the holders of the locks that are waited for. */
void pi_native_locks_find_holders(struct pi_thread_table *table);

/* Call it before the table's stacks are cleared. */
void pi_native_locks_forget_stacks(struct pi_native_locks *locks);

void pi_native_locks_release(struct pi_native_locks *locks);

#endif
