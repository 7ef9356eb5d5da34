/* callers.h: HotSpot's frame layouts, and the test of a guessed caller.
 *
 * A sample can land where a frame is half built, or in a stub that pushes registers and tells
 * nobody. There the caller is guessed, and a guess counts only if the frames above it are valid. */
#ifndef PI_UNWIND_HOTSPOT_CALLERS_H
#define PI_UNWIND_HOTSPOT_CALLERS_H

#include "unwind/dwarf/cfi_cpu.h"
#include "unwind/hotspot/methods.h"
#include "unwind/hotspot/sites.h"

struct pi_caller {
	uint64_t pc, sp, fp;
};

/* Slots of an interpreted frame, from its frame pointer. */
#define PI_SENDER_SP_SLOT (-8)
#define PI_METHOD_SLOT (-24)

static inline bool pi_in_interpreter(const struct pi_hotspot *jvm, uint64_t pc)
{
	return pc >= jvm->interpreter_start && pc < jvm->interpreter_end;
}

/* These three return false when the words that they need lie outside the copy. */
static inline bool pi_return_address_at(const struct pi_stack *stack, uint64_t slot, uint64_t *pc)
{
	if (!pi_stack_word(stack, slot, pc))
		return false;
	*pc = pi_plain_return_address(*pc);
	return true;
}

bool pi_caller_above(const struct pi_stack *stack, uint64_t top, struct pi_caller *caller);
bool pi_caller_of_interpreted(const struct pi_stack *stack, uint64_t fp, struct pi_caller *caller);

/* The method of a finished interpreted frame, or NULL if it is none. */
const struct pi_method *pi_interpreted_method(struct pi_hotspot *jvm, const struct pi_stack *stack,
					      uint64_t fp, uint64_t *bcp);

/* The site of a return address. A deoptimised frame's was patched, and `pc` gets the original. */
struct pi_site *pi_return_site(struct pi_hotspot *jvm, const struct pi_stack *stack, uint64_t sp,
			       uint64_t *pc);

/* Whether a call can return to this caller, and the next few frames are valid. */
bool pi_caller_is_valid(struct pi_hotspot *jvm, const struct pi_stack *stack,
			struct pi_caller caller);

/* Moves the walk to the guessed caller if that is valid. */
bool pi_try_caller(struct pi_hotspot *jvm, struct pi_walk *walk, struct pi_caller guess);

/* The guess that the return address is at `slot` and the frame pointer is untouched. */
bool pi_try_return_at(struct pi_hotspot *jvm, struct pi_walk *walk, uint64_t slot);

/* The guess that a frame ends at `top` with the return address, and the frame pointer below. */
bool pi_try_frame_below(struct pi_hotspot *jvm, struct pi_walk *walk, uint64_t top);

#endif
