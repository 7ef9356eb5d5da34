/* wall_stacks.h: the stacks that threads wait in, and the samples that their time becomes. */
#ifndef PI_RECORD_SOURCES_OFFCPU_WALL_STACKS_H
#define PI_RECORD_SOURCES_OFFCPU_WALL_STACKS_H

#include "base/arena.h"
#include "format/names.h"
#include "format/record.h"
#include "unwind/walk.h"

#define PI_WALL_STATES (PI_STATE_STOPPED + 1)

struct pi_thread_table;
struct pi_thread_entry;

struct pi_wall_stack {
	const char *notable;	/* the name of a task that a wait here is, or NULL */
	uint64_t path;		/* a hash of its functions, whatever the positions in them */
	const uint32_t *frames; /* root first */
	const struct pi_wall_stack *kernel; /* the frames in which a thread last blocked there */
	struct pi_native_lock *lock;	    /* that a thread last waited for there, or NULL */
	uint32_t depth;
	uint8_t lock_kind; /* enum pi_lock_kind */
	uint8_t status;
	uint8_t state;	  /* in which a thread was last seen there */
	bool is_own_code; /* it has only the callers of work that samples will show */
	bool confirmed;	  /* a thread has been blocked there for a whole copy of its stack */
};

#define PI_SIMILAR_WAITS 61

/* A wait that was seen, and may stand for others with its key. */
struct pi_similar_wait {
	const struct pi_wall_stack *stack;
	uint64_t seen_ns;
	uint32_t pid;
	uint16_t key;
	uint8_t state;
};

/* A zeroed table is empty. */
struct pi_wall_stacks {
	struct pi_map by_frames;
	struct pi_arena arena;
	struct pi_map credits; /* by thread, path and state */
	struct pi_similar_wait
		of_new_threads[PI_SIMILAR_WAITS]; /* which have no past of their own */
};

/* Time whose stack is not known. */
extern const struct pi_wall_stack pi_unknown_stack;

/* Interns the recording's list of frames, and empties it. The stack lasts until the table is
 * cleared. Returns NULL if it is new and `adds` is false, or when memory is out. */
struct pi_wall_stack *pi_wall_stack_of(struct pi_thread_table *table, enum pi_stack_status status,
				       bool adds);

/* Borrows the sample's frames. */
struct pi_wall_stack pi_wall_stack_of_sample(const struct pi_names *names,
					     const struct pi_sample_record *sample);

/* A moment at which a thread was in a stack, or with `is_span` the end of a time that it spent
 * there. */
struct pi_wall_time {
	uint64_t end_ns;
	bool is_span;
};

#define PI_UNTIL(ns) ((struct pi_wall_time){ ns, true })
#define PI_AT(ns) ((struct pi_wall_time){ ns, false })

/* Accounts `ns` of the thread's time to a stack and state, and adds a sample for each whole
 * interval. */
void pi_wall_spend(struct pi_thread_table *table, struct pi_thread_entry *entry,
		   const struct pi_wall_stack *stack, uint8_t state, uint64_t ns,
		   struct pi_wall_time time);

bool pi_wall_stacks_are_too_many(const struct pi_wall_stacks *stacks);
void pi_wall_stacks_clear(struct pi_wall_stacks *stacks);

/* A stale return address names the right function, but not the place where the thread is now. */
static inline uint32_t pi_wall_function_at(const struct pi_names *names,
					   const struct pi_wall_stack *stack, uint32_t depth)
{
	return depth < stack->depth ? pi_names_frame(names, stack->frames[depth])->function : 0;
}

#endif
