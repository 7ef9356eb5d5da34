#include "unwind/hotspot/steps.h"

static enum pi_step failure_above(const struct pi_walk *walk, uint64_t size)
{
	uint64_t word;

	return pi_stack_word(walk->stack, walk->regs.r[PI_SP] + size, &word) ? PI_STEP_FAILED
									     : PI_STEP_NO_STACK;
}

bool pi_holds_generated(struct pi_hotspot *jvm, const struct pi_walk *walk, uint64_t slot,
			uint64_t *pc)
{
	return pi_return_address_at(walk->stack, slot, pc) && pi_hotspot_contains(jvm, *pc);
}

bool pi_returns_to_native(struct pi_hotspot *jvm, uint64_t pc)
{
	return !pi_hotspot_contains(jvm, pc) && pi_process_is_return_address(jvm->process, pc);
}

bool pi_leave_described(struct pi_hotspot *jvm, struct pi_site *site, uint64_t pc, uint32_t size,
			struct pi_walk *walk)
{
	struct pi_caller caller;

	if (!pi_caller_above(walk->stack, walk->regs.r[PI_SP] + size, &caller) ||
	    !pi_hotspot_contains(jvm, caller.pc))
		return false;
	pi_site_cache_step(jvm, site,
			   (struct pi_cached_step){ .key = pi_step_key(pc, false),
						    .kind = PI_KIND_COMPILED,
						    .size = size });
	pi_walk_return(walk, caller.pc, caller.sp, caller.fp);
	return true;
}

enum pi_step pi_step_entry_frame(struct pi_hotspot *jvm, struct pi_site *site, struct pi_walk *walk)
{
	struct pi_caller caller;

	if (!pi_caller_above(walk->stack, walk->regs.r[PI_FP] + 16, &caller))
		return failure_above(walk, PI_LARGEST_SPILL);
	if (!walk->interrupted)
		pi_site_cache_step(
			jvm, site,
			(struct pi_cached_step){ .key = pi_step_key(jvm->call_stub_return, false),
						 .kind = PI_KIND_ENTRY });
	pi_walk_return(walk, caller.pc, caller.sp, caller.fp);
	return PI_STEP_OK;
}

enum pi_step pi_step_above_spills(struct pi_hotspot *jvm, const struct pi_blob *blob,
				  struct pi_walk *walk)
{
	uint64_t top = walk->regs.r[PI_SP] + blob->frame_size, pc;

	for (uint64_t pushed = 8; pushed <= PI_LARGEST_SPILL; pushed += 8)
		if (pi_holds_generated(jvm, walk, top + pushed - 8, &pc) &&
		    pi_try_frame_below(jvm, walk, top + pushed))
			return PI_STEP_OK;
	return failure_above(walk, blob->frame_size);
}

bool pi_try_frame_pointer(struct pi_hotspot *jvm, struct pi_walk *walk, uint64_t largest)
{
	uint64_t fp = walk->regs.r[PI_FP];

	return fp - walk->regs.r[PI_SP] < largest && pi_try_frame_below(jvm, walk, fp + 16);
}

bool pi_try_other_callers(struct pi_hotspot *jvm, struct pi_walk *walk)
{
	uint64_t fp = walk->regs.r[PI_FP];
	struct pi_caller caller;

	if (fp - walk->regs.r[PI_SP] >= PI_LARGEST_SPILL ||
	    !pi_caller_above(walk->stack, fp + 16, &caller) ||
	    !(pi_in_interpreter(jvm, caller.pc) || pi_returns_to_native(jvm, caller.pc)))
		return false;
	pi_walk_return(walk, caller.pc, caller.sp, caller.fp);
	return true;
}
