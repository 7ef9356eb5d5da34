/* read_ahead.h: decodes the stacks of a later segment on another thread. They are half of a
 * reader's work, and what they leave is in order and needs the one table of names. */
#ifndef PI_FORMAT_SEGMENTS_READ_AHEAD_H
#define PI_FORMAT_SEGMENTS_READ_AHEAD_H

#include "base/worker.h"
#include "format/segments/directory.h"
#include "format/stack_decoder.h"

/* A zeroed one is idle. */
struct pi_read_ahead {
	const struct pi_directory *directory;
	const struct pi_directory_entry *entry; /* NULL while it is idle */
	struct pi_worker worker;
	_Atomic bool is_cancelled;
	struct pi_reader *reader; /* has the names */
	pi_ids stacks;		  /* of each: kept, depth, and the frames between */
	bool is_whole;
	size_t next;
	pi_ids threads; /* pairs of pid and tid */
	size_t next_id;
	pi_ids ids; /* of its frames, in the other table */
};

/* Borrows the directory. */
void pi_read_ahead_start(struct pi_read_ahead *ahead, const struct pi_directory *directory,
			 const struct pi_directory_entry *entry);

/* Waits, and adds the segment's names. False if the segment must be decoded in the usual way. */
bool pi_read_ahead_finish(struct pi_read_ahead *ahead, struct pi_names *names);

/* In place of pi_decode_stack(). */
PI_MUST_CHECK int pi_read_ahead_next(struct pi_read_ahead *ahead, struct pi_decoded_stack *stack);

/* The pid, then the tid, of the next new thread; UINT64_MAX if there is none. */
uint64_t pi_read_ahead_next_id(struct pi_read_ahead *ahead);

/* Stops it, and leaves it idle. */
void pi_read_ahead_clear(struct pi_read_ahead *ahead);

#endif
