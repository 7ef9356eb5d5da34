/* stream.h: the collector's side of the journal. A call never waits and leaves errno alone; what
 * finds no room is counted as lost. */
#ifndef PI_AGENT_ITT_STREAM_H
#define PI_AGENT_ITT_STREAM_H

#include "agent/sampler/agent.h"
#include "protocol/journal.h"

/* Why nothing is to begin. */
enum {
	PI_ITT_PAUSED = 1,
	PI_ITT_OFF = 2, /* for good */
};

struct pi_itt_stream {
	_Atomic unsigned quiet;
	bool stamps_are_ticks;
	bool has_stacks; /* the recorder samples too */
};

struct pi_itt_thread {
	struct pi_journal_block *block;	  /* or NULL, as it is during a fork */
	struct pi_journal_block *claimed; /* the block, during a fork too */
	pid_t forks_from;		  /* between our fork handlers, else 0 */
	uint32_t depth;			  /* of nested tasks */
	uint32_t deepest_recorded;	  /* no open task below this was recorded */
	uint32_t tid;
	bool ignored, named;
};

extern struct pi_itt_stream pi_itt_stream;
extern PI_THREAD_LOCAL struct pi_itt_thread pi_itt_thread;

/* Joins the recorder that the environment names, or starts one. Later calls do nothing. */
void pi_itt_start(void);

/* Gives the thread an empty block, or NULL. */
struct pi_journal_block *pi_itt_next_block(void);

void pi_itt_lose(void);

/* True in the program's fork handlers that run between ours, which hold the lock of the names. */
bool pi_itt_is_forking(void);

/* A timestamp that is later than all that the thread has seen of other threads' work. */
static inline uint64_t pi_itt_stamp_in_order(void)
{
	return pi_itt_stream.stamps_are_ticks ? pi_ticks_in_order() : pi_now();
}

static inline bool pi_itt_is_quiet(void)
{
	return atomic_load_explicit(&pi_itt_stream.quiet, memory_order_relaxed) != 0;
}

/* Writes a bare step. All bounds come from the block, so a signal handler's calls cannot break
 * them. */
static inline bool pi_itt_step(enum pi_journal_op op, uint64_t what)
{
	struct pi_journal_block *block = pi_itt_thread.block;
	uint32_t used =
		block ? atomic_load_explicit(&block->used, memory_order_relaxed) : UINT32_MAX;

	if (__builtin_expect(used > PI_BLOCK_ROOM - sizeof(struct pi_journal_step), 0)) {
		if (!(block = pi_itt_next_block()))
			return false;
		used = 0;
	}

	struct pi_journal_step *step = (struct pi_journal_step *)(block->bytes + used);
	uint64_t stamp = pi_itt_stream.stamps_are_ticks ? pi_ticks() : pi_now();
	*step = (struct pi_journal_step){ stamp << PI_OP_BITS | op, what };
	/* Release: the recorder reads as far as this says. */
	atomic_store_explicit(&block->used, used + sizeof(*step), memory_order_release);
	return true;
}

/* Writes a call, with `call->text_size` bytes of text. It is stamped now unless it has a stamp. */
bool pi_itt_write(enum pi_journal_op op, const struct pi_journal_call *call, const char *text);

#endif
