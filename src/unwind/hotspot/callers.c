#include "unwind/hotspot/callers.h"

#include "unwind/calls.h"
#include "unwind/hotspot/frames.h"

/* A stale return address is common; three frames in a row that fit by chance are not. */
#define LOOK_AHEAD 3

/* The arguments of a call, 255 at most, and the stub's own slots. */
#define LARGEST_CALL_STUB_FRAME 4096

bool pi_caller_above(const struct pi_stack *stack, uint64_t top, struct pi_caller *caller)
{
	caller->sp = top;
	return pi_return_address_at(stack, top - 8, &caller->pc) &&
	       pi_stack_word(stack, top - 16, &caller->fp);
}

/* The interpreter stretches its caller's frame for its own locals, and notes where that ended. On
 * aarch64 it also takes over what an interpreted caller has left of its operand stack. */
bool pi_caller_of_interpreted(const struct pi_stack *stack, uint64_t fp, struct pi_caller *caller)
{
	if (!pi_caller_above(stack, fp + 16, caller) ||
	    !pi_stack_word(stack, fp + PI_SENDER_SP_SLOT, &caller->sp))
		return false;
	caller->sp = PI_MAX(caller->sp, fp + 16);
	return true;
}

static bool runs_at(const struct pi_method *method, uint64_t bcp)
{
	return method->code_size == 0 || bcp - method->code < method->code_size;
}

const struct pi_method *pi_interpreted_method(struct pi_hotspot *jvm, const struct pi_stack *stack,
					      uint64_t fp, uint64_t *bcp)
{
	uint64_t address;

	if (!pi_stack_word(stack, fp + PI_METHOD_SLOT, &address) ||
	    !pi_stack_word(stack, fp + jvm->bcp_slot, bcp))
		return NULL;

	const struct pi_method *method = pi_method_at(jvm, address, false);
	if (!method || runs_at(method, *bcp))
		return method;
	/* Our copy is stale, or the frame is: deoptimisation lays frames out before it fills
	 * them. */
	method = pi_method_at(jvm, address, true);
	return method && runs_at(method, *bcp) ? method : NULL;
}

struct pi_site *pi_return_site(struct pi_hotspot *jvm, const struct pi_stack *stack, uint64_t sp,
			       uint64_t *pc)
{
	struct pi_site *site = pi_site_at(jvm, *pc, false);

	if (!site || site->described)
		return site;

	const struct pi_blob *blob = site->blob;
	uint64_t original;
	if ((*pc == blob->deopt_handlers[0] || *pc == blob->deopt_handlers[1]) &&
	    pi_stack_word(stack, sp + (uint64_t)(int64_t)blob->original_pc_offset, &original) &&
	    original >= blob->code && original < blob->end) {
		*pc = original;
		return pi_site_at(jvm, original, false);
	}
	return site;
}

static bool is_valid_interpreted_frame(struct pi_hotspot *jvm, const struct pi_stack *stack,
				       struct pi_caller frame)
{
	uint64_t bcp;

	return frame.fp % 8 == 0 && frame.fp + jvm->bcp_slot >= frame.sp &&
	       pi_interpreted_method(jvm, stack, frame.fp, &bcp);
}

bool pi_caller_is_valid(struct pi_hotspot *jvm, const struct pi_stack *stack,
			struct pi_caller caller)
{
	for (int depth = 0; depth < LOOK_AHEAD; depth++) {
		if (!pi_hotspot_contains(jvm, caller.pc))
			return false;
		if (caller.pc == jvm->call_stub_return)
			return caller.fp - caller.sp < LARGEST_CALL_STUB_FRAME;

		const struct pi_cached_step *step =
			pi_step_cache_is_on(&jvm->process->steps)
				? pi_step_find(&jvm->process->steps, pi_step_key(caller.pc, false))
				: NULL;
		if (step && step->kind == PI_KIND_COMPILED) {
			if (!pi_caller_above(stack, caller.sp + step->size, &caller))
				break;
			continue;
		}

		struct pi_site *site = pi_return_site(jvm, stack, caller.sp, &caller.pc);
		if (!site)
			return false;
		if (site->blob->kind == PI_BLOB_INTERPRETER) {
			if (!is_valid_interpreted_frame(jvm, stack, caller))
				return false;
			if (!pi_caller_of_interpreted(stack, caller.fp, &caller))
				break;
			continue;
		}
		if (pi_is_return_barrier(jvm, site, caller.pc))
			break;
		if (!site->described && !pi_follows_call(pi_site_code(jvm, site, caller.pc)))
			return false;
		/* Around a call that it did not describe, the code may have pushed anything. */
		if (!site->described ||
		    !pi_caller_above(stack, caller.sp + site->blob->frame_size, &caller))
			break;
	}
	return true;
}

bool pi_try_caller(struct pi_hotspot *jvm, struct pi_walk *walk, struct pi_caller guess)
{
	if (guess.sp < walk->regs.r[PI_SP] || !pi_caller_is_valid(jvm, walk->stack, guess))
		return false;
	pi_walk_return(walk, guess.pc, guess.sp, guess.fp);
	return true;
}

bool pi_try_return_at(struct pi_hotspot *jvm, struct pi_walk *walk, uint64_t slot)
{
	struct pi_caller guess = { .sp = slot + 8, .fp = walk->regs.r[PI_FP] };

	return pi_return_address_at(walk->stack, slot, &guess.pc) &&
	       pi_try_caller(jvm, walk, guess);
}

bool pi_try_frame_below(struct pi_hotspot *jvm, struct pi_walk *walk, uint64_t top)
{
	struct pi_caller guess;

	return pi_caller_above(walk->stack, top, &guess) && pi_try_caller(jvm, walk, guess);
}
