/* walk.h: the one unwinder. It works on a copy of a stack, reads the rest of the process through
 * calls that fail instead of faulting, and always returns. */
#ifndef PI_UNWIND_WALK_H
#define PI_UNWIND_WALK_H

#include "format/record.h"
#include "unwind/process.h"

typedef PI_VECTOR(uint32_t) pi_frame_list;

struct pi_walk {
	const struct pi_stack *stack;
	struct pi_regs regs;
	bool interrupted; /* pc is the next instruction to run, not a return address */
	pi_frame_list *frames;
	struct pi_last_walk *last; /* or NULL */
};

struct pi_unwound {
	enum pi_stack_status status;
	/* The outermost frame that was reached, and the length of the list without it. */
	struct pi_regs last;
	bool interrupted;
	size_t depth;
};

/* Appends the frames, innermost first. */
struct pi_unwound pi_unwind(struct pi_process *process, const struct pi_regs *regs,
			    const struct pi_stack *stack, pi_frame_list *frames);

/* Goes on from that outermost frame, in another copy of the stack. */
struct pi_unwound pi_unwind_further(struct pi_process *process, const struct pi_unwound *unwound,
				    const struct pi_stack *stack, pi_frame_list *frames);

/* The frame of the instruction at an address, in a process without a runtime. 0: out of memory. */
uint32_t pi_frame_at(struct pi_process *process, uint64_t address);

/* Takes one step without the step cache. Returns true if the walk is over, as `reached` says. */
bool pi_walk_slow(struct pi_process *process, struct pi_walk *walk, struct pi_unwound *reached);

/* A walk that takes more steps is going round in circles. */
uint64_t pi_walk_step_limit(const struct pi_stack *stack);

/* Whether the system call that ends at `pc` is the one that returns from a signal handler. */
bool pi_is_signal_return(struct pi_process *process, uint64_t pc);

/* False when the stack is too deep to record, or memory is out. */
static inline bool pi_walk_add(struct pi_walk *walk, uint32_t frame)
{
	return frame && walk->frames->count < PI_MAX_DEPTH && pi_vector_push(walk->frames, frame);
}

/* Moves on to a caller of which only these three registers are known. */
static inline void pi_walk_return(struct pi_walk *walk, uint64_t pc, uint64_t sp, uint64_t fp)
{
	walk->regs.r[PI_PC] = pc;
	walk->regs.r[PI_SP] = sp;
	walk->regs.r[PI_FP] = fp;
	walk->regs.known = UINT64_C(1) << PI_PC | UINT64_C(1) << PI_SP | UINT64_C(1) << PI_FP;
	walk->interrupted = false;
}

/* Notes the frame that the walk is in. Past the first, three registers are all that matter. */
static inline void pi_walk_note_frame(const struct pi_walk *walk, struct pi_unwound *reached)
{
	reached->last.r[PI_SP] = walk->regs.r[PI_SP];
	reached->last.r[PI_PC] = walk->regs.r[PI_PC];
	reached->last.r[PI_FP] = walk->regs.r[PI_FP];
	reached->last.known = walk->regs.known &
			      (UINT64_C(1) << PI_PC | UINT64_C(1) << PI_SP | UINT64_C(1) << PI_FP);
	if (walk->interrupted)
		reached->last = walk->regs;
	reached->interrupted = walk->interrupted;
	reached->depth = walk->frames->count;
}

#endif
