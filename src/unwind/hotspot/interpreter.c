#include "unwind/hotspot/interpreter.h"

#include "unwind/blocked.h"
#include "unwind/hotspot/frames.h"
#include "unwind/hotspot/freshness.h"

#define LARGEST_OPERAND_STACK 4096

bool pi_add_interpreted(struct pi_hotspot *jvm, struct pi_walk *walk,
			const struct pi_method *method, uint64_t bcp)
{
	return pi_walk_add(walk, method ? pi_method_interpreted(jvm, method, bcp)
					: pi_freshness_lost_frame(jvm));
}

static void cache_step(struct pi_hotspot *jvm, const struct pi_walk *walk,
		       const struct pi_method *method, uint64_t bcp)
{
	struct pi_step_cache *cache = &jvm->process->steps;
	struct pi_cached_step step = { .kind = PI_KIND_BYTECODE, .checked_ns = method->checked_ns };

	pi_stack_word(walk->stack, walk->regs.r[PI_FP] + PI_METHOD_SLOT, &step.method);
	step.key = pi_bytecode_key(step.method, bcp);
	cache->interpreter =
		(struct pi_interpreter_layout){ jvm->interpreter_start, jvm->interpreter_end,
						PI_METHOD_SLOT, jvm->bcp_slot, PI_SENDER_SP_SLOT };
	pi_step_cache_add(cache, step, &walk->frames->items[walk->frames->count - 1], 1);
}

enum pi_step pi_step_finished_frame(struct pi_hotspot *jvm, struct pi_walk *walk)
{
	const uint64_t *r = walk->regs.r;
	struct pi_caller caller;
	uint64_t bcp;

	if (r[PI_FP] < r[PI_SP])
		return PI_STEP_FAILED;
	if (!pi_caller_of_interpreted(walk->stack, r[PI_FP], &caller))
		return r[PI_FP] - r[PI_SP] < (1 << 20) ? PI_STEP_NO_STACK : PI_STEP_FAILED;

	const struct pi_method *method = pi_interpreted_method(jvm, walk->stack, r[PI_FP], &bcp);
	if (!method && !pi_in_interpreter(jvm, caller.pc) &&
	    !pi_caller_is_valid(jvm, walk->stack, caller))
		return PI_STEP_FAILED;
	/* The frame has the bytecode pointer only as of its last call. */
	if (method && walk->interrupted && r[jvm->bcp_register] - method->code < method->code_size)
		bcp = r[jvm->bcp_register];
	if (!pi_add_interpreted(jvm, walk, method, bcp))
		return PI_STEP_NO_STACK;
	if (method && !walk->interrupted)
		cache_step(jvm, walk, method, bcp);
	pi_walk_return(walk, caller.pc, caller.sp, caller.fp);
	return PI_STEP_OK;
}

/* Finds the frame pointer of a blocked thread whose native frames have not saved it. */
static void find_frame(struct pi_hotspot *jvm, struct pi_walk *walk)
{
	struct pi_caller frame = { walk->regs.r[PI_PC], walk->regs.r[PI_SP], walk->regs.r[PI_SP] };

	for (; frame.fp - frame.sp < LARGEST_OPERAND_STACK; frame.fp += 8)
		if (pi_try_caller(jvm, walk, frame))
			return;
}

enum pi_step pi_step_interpreted(struct pi_hotspot *jvm, struct pi_walk *walk)
{
	if (!pi_walk_knows_fp(walk))
		find_frame(jvm, walk);
	return pi_step_any_frame(jvm, walk);
}
