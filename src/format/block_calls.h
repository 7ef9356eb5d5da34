/* block_calls.h: the call stack that follows from a thread's blocks, for the recorder and the
 * reports alike. A return goes back to the call that it matches. A jump into the middle of a
 * function that has a call open, as by longjmp or an exception, goes back to that call. */
#ifndef PI_FORMAT_BLOCK_CALLS_H
#define PI_FORMAT_BLOCK_CALLS_H

#include "base/vector.h"
#include "format/names.h"
#include "format/record.h"

/* Deeper calls show as part of the function at this depth. */
#define PI_MAX_OPEN_CALLS (1u << 20)

struct pi_code_block {
	uint64_t address;
	uint32_t number;
	uint32_t function; /* equal for the blocks of one function */
	uint32_t offset;   /* into it */
	uint8_t size, count;
	uint8_t end, kind;
	const uint8_t *bytes, *lengths;
};

struct pi_open_call {
	const struct pi_code_block *site; /* that ends in the call, or that a signal came after */
	bool by_signal;
	uint8_t interrupted; /* how that block ended */
	uint64_t mark;	     /* the user's */
};

/* A zeroed one is empty. Calls that have just ended are still there, beyond the count. */
struct pi_open_calls {
	PI_VECTOR(struct pi_open_call) open;
	const struct pi_code_block *last;
	uint8_t end; /* how the thread gets to its next block */
};

void pi_open_calls_go_back(struct pi_open_calls *calls, const struct pi_code_block *block);

/* Ends the calls that are over once the thread is at this block. */
static inline void pi_open_calls_arrive(struct pi_open_calls *calls,
					const struct pi_code_block *block)
{
	if (calls->end == PI_END_RETURN || (calls->end == PI_END_INDIRECT && block->offset != 0 &&
					    block->function != calls->last->function))
		pi_open_calls_go_back(calls, block);
}

/* After the block has run. `mark` goes with its call, if it makes one. */
static inline void pi_open_calls_pass(struct pi_open_calls *calls,
				      const struct pi_code_block *block, uint64_t mark)
{
	calls->last = block;
	calls->end = block->end;
	if (block->end == PI_END_CALL && calls->open.count < PI_MAX_OPEN_CALLS)
		(void)pi_vector_push(&calls->open,
				     (struct pi_open_call){ .site = block, .mark = mark });
}

void pi_open_calls_signal(struct pi_open_calls *calls, uint64_t mark);

/* False if no signal was open. */
bool pi_open_calls_resume(struct pi_open_calls *calls);

#endif
