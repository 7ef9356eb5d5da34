/* A method is entered with its Method in x12, the return address in x30, and the caller's stack
 * pointer in x13 or, in later JDKs, x19. The entry pushes the locals and most of the frame, then
 * sets the frame pointer, and saves the caller's stack pointer last. On the way out, the frame
 * pointer is restored first and the stack pointer last. */
#include "unwind/hotspot/frames.h"

#include "unwind/hotspot/cpu/instructions_aarch64.h"
#include "unwind/hotspot/interpreter.h"
#include "unwind/hotspot/stubs.h"

#define LARGEST_ENTRY 4096
#define LONGEST_BARRIER 256
#define LONGEST_EXIT 6

#define METHOD_REGISTER 12
#define BCP_REGISTER 22
#define ZERO_REGISTER 31

/* What the code of an entry shows of the frame that it builds. Slots are from the frame pointer. */
struct building {
	uint64_t sets_fp, saves_sender_sp; /* the addresses of those instructions */
	unsigned sender_sp_register;
	int32_t bcp_slot, method_slot, sender_sp_slot;
};

/* stp xN, xM, [sp, #offset], with or without moving the stack pointer there. */
static bool stores_pair(uint32_t instruction)
{
	return (instruction & 0xff4003e0) == 0xa90003e0;
}

/* False in an entry that builds no frame. */
static bool find_building(struct pi_hotspot *jvm, const struct pi_stub *entry,
			  struct building *found)
{
	uint8_t code[LARGEST_ENTRY];
	size_t size = PI_MIN(entry->end - entry->start, sizeof(code));
	int32_t bcp = 0, method = 0, fp = 0; /* from the stack pointer */

	if (!pi_memory_read(jvm->memory, entry->start, code, size))
		return false;
	for (size_t at = 0; at + PI_INSTRUCTION <= size; at += PI_INSTRUCTION) {
		uint32_t instruction = instruction_at(code + at, 0);
		int32_t second = (instruction >> 23 & 1 ? 0 : pair_offset_of(instruction)) + 8;

		/* A collector's barrier may come between, with a frame and stores of its own. */
		if ((instruction & 0xffc003ff) == 0x910003fd &&
		    amount_of(instruction) > 0) { /* add x29, sp */
			fp = (int32_t)amount_of(instruction);
			found->sets_fp = entry->start + at;
		} else if (!stores_pair(instruction)) {
			continue;
		} else if (second_of(instruction) == BCP_REGISTER) {
			bcp = bcp ?: second;
		} else if (second_of(instruction) == METHOD_REGISTER) {
			method = method ?: second;
		} else if (fp > 0 && target_of(instruction) == ZERO_REGISTER) {
			*found = (struct building){
				found->sets_fp, entry->start + at, second_of(instruction),
				bcp - fp,	method - fp,	   second - fp
			};
			return true;
		}
	}
	return false;
}

/* The JVM's tables do not have these slots, so its own code must bear them out. */
int pi_frames_describe(struct pi_hotspot *jvm, struct pi_err *err)
{
	const struct pi_stub *entry = pi_usual_method_entry(jvm);
	struct building building = { 0 };

	if (!entry)
		return -EAGAIN;
	if (!find_building(jvm, entry, &building) || building.method_slot != PI_METHOD_SLOT ||
	    building.sender_sp_slot != PI_SENDER_SP_SLOT ||
	    (building.bcp_slot != -72 && building.bcp_slot != -56))
		return pi_fail(err, ENOTSUP, "its interpreter builds frames of an unknown layout");
	jvm->bcp_slot = building.bcp_slot;
	jvm->locals_slot = building.bcp_slot + 8;
	jvm->bcp_register = BCP_REGISTER;
	jvm->sender_sp_register = building.sender_sp_register;
	return 0;
}

static enum pi_step step_before_frame(struct pi_hotspot *jvm, struct pi_walk *walk, bool has_set_fp)
{
	uint64_t *r = walk->regs.r;

	if (!pi_add_interpreted(jvm, walk, pi_method_at(jvm, r[METHOD_REGISTER], false), 0) ||
	    (has_set_fp && !pi_stack_word(walk->stack, r[PI_FP], &r[PI_FP])))
		return PI_STEP_NO_STACK;
	return try_link(jvm, walk, r[jvm->sender_sp_register]) ? PI_STEP_OK : PI_STEP_FAILED;
}

/* and sp, xN, #-16, or mov sp, xN */
static bool restores_sp(uint32_t instruction)
{
	return (instruction & 0xfffffc1f) == 0x927cec1f || (instruction & 0xfffffc1f) == 0x9100001f;
}

/* The caller's stack pointer, by the instructions from `first` on that follow the frame's end; or 0
 * if they do not restore it, as when a barrier of the collector's drops a frame of its own. */
static uint64_t sp_after_exit(const struct pi_regs *regs, const uint8_t *code, int first)
{
	unsigned copy = PI_REGS, original = PI_REGS;

	for (int i = first; i < first + LONGEST_EXIT && !is_jump(instruction_at(code, i)); i++) {
		uint32_t instruction = instruction_at(code, i);

		if (restores_sp(instruction))
			return i < 0 ? regs->r[PI_SP]
				     : regs->r[base_of(instruction) == copy ? original
									    : base_of(instruction)];
		if (i >= 0 && (instruction & 0xffe0ffe0) == 0xaa0003e0) { /* mov */
			copy = target_of(instruction);
			original = instruction >> 16 & 31;
		}
	}
	return 0;
}

/* Finds `mov sp, x29; ldp x29, x30, [sp], #16` just behind pc, and with it the caller. */
static bool step_after_leave(struct pi_hotspot *jvm, struct pi_walk *walk, const uint8_t *code)
{
	for (int i = 0; i >= -LONGEST_EXIT && (i == 0 || !is_jump(instruction_at(code, i))); i--) {
		if (instruction_at(code, i) != POP_RECORD ||
		    instruction_at(code, i - 1) != MOVE_FP_TO_SP)
			continue;

		uint64_t sp = sp_after_exit(&walk->regs, code, i + 1);
		struct pi_caller guess;
		if (!sp || i < 0)
			return sp && try_link(jvm, walk, sp);
		if (!pi_caller_above(walk->stack, walk->regs.r[PI_SP] + 16, &guess))
			return false;
		guess.sp = PI_MAX(guess.sp, sp);
		return pi_try_caller(jvm, walk, guess);
	}
	return false;
}

/* A collector's barrier may keep a frame record of its own, which it is about to drop. */
static bool is_in_barrier(struct pi_hotspot *jvm, const struct pi_walk *walk)
{
	uint8_t code[LONGEST_BARRIER];
	uint64_t pc = walk->regs.r[PI_PC] - PI_INSTRUCTION, bcp;

	if (pi_interpreted_method(jvm, walk->stack, walk->regs.r[PI_FP], &bcp) ||
	    !pi_memory_read(jvm->memory, pc, code, sizeof(code)))
		return false;
	for (int i = 0; i < (int)(sizeof(code) / PI_INSTRUCTION); i++) {
		uint32_t instruction = instruction_at(code, i);

		if (instruction == PUSH_RECORD ||
		    (i > 0 && (instruction == POP_RECORD || is_jump(instruction))))
			return instruction == POP_RECORD;
	}
	return false;
}

enum pi_step pi_step_any_frame(struct pi_hotspot *jvm, struct pi_walk *walk)
{
	uint64_t *r = walk->regs.r, pc = r[PI_PC];
	const struct pi_stub *entry = pi_method_entry_at(jvm, pc);
	struct building building = { 0 };
	bool is_entering =
		entry && (find_building(jvm, entry, &building) ? pc <= building.saves_sender_sp
							       : walk->interrupted);
	struct pi_site *site = walk->interrupted && !is_entering ? pi_site_at(jvm, pc, true) : NULL;
	struct pi_caller saved;

	if (site && step_after_leave(jvm, walk, pi_site_code(jvm, site, pc)))
		return pi_site_add_frames(jvm, site, pc, walk) ? PI_STEP_OK : PI_STEP_NO_STACK;

	bool has_set_fp = building.saves_sender_sp && pc > building.sets_fp;
	if (!(is_entering && has_set_fp) && is_in_barrier(jvm, walk) &&
	    pi_caller_above(walk->stack, r[PI_FP] + 16, &saved)) {
		r[PI_FP] = saved.fp;
		r[PI_LR] = saved.pc;
		/* A call has lost the registers that say what is being entered. */
		if (is_entering && !walk->interrupted)
			return pi_in_interpreter(jvm, saved.pc) ? pi_step_finished_frame(jvm, walk)
								: PI_STEP_FAILED;
	}
	return is_entering ? step_before_frame(jvm, walk, has_set_fp)
			   : pi_step_finished_frame(jvm, walk);
}
