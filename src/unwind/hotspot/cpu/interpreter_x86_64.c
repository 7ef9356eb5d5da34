/* A method is entered with its Method in rbx and the caller's stack pointer in r13. The entry pops
 * the return address into rax, pushes the locals, and only then builds the frame. After that r13 is
 * the bytecode pointer. On the way out, `leave` comes first and the stack pointer is last. */
#include "unwind/hotspot/frames.h"

#include "unwind/hotspot/interpreter.h"
#include "unwind/hotspot/stubs.h"

#define LARGEST_ENTRY 1024
#define LEAVE 0xc9
#define LONGEST_EXIT 28
/* `mov byte [r15 + flag], 0`, which JDK 25 has after `leave`. */
#define CLEAR_FLAG "\x41\xc6\x87"
#define CLEAR_FLAG_SIZE 8

/* The address of `push rax; push rbp; mov rbp, rsp`, or 0 in an entry that builds no frame. */
static uint64_t find_frame_building(struct pi_hotspot *jvm, const struct pi_stub *entry)
{
	uint8_t code[LARGEST_ENTRY];
	size_t size = PI_MIN(entry->end - entry->start, sizeof(code));

	if (!pi_memory_read(jvm->memory, entry->start, code, size))
		return 0;
	const uint8_t *found = memmem(code, size, "\x50\x55\x48\x8b\xec", 5);
	return found ? entry->start + (uint64_t)(found - code) : 0;
}

static enum pi_step step_before_frame(struct pi_hotspot *jvm, struct pi_walk *walk, bool pushed_fp)
{
	const uint64_t *r = walk->regs.r;
	struct pi_caller guess = { .sp = r[jvm->sender_sp_register], .fp = r[PI_FP] };

	if (!pi_add_interpreted(jvm, walk, pi_method_at(jvm, r[PI_RBX], false), 0))
		return PI_STEP_NO_STACK;
	if (pi_stack_word(walk->stack, r[PI_SP] + (pushed_fp ? 8 : 0), &guess.pc) &&
	    pi_try_caller(jvm, walk, guess))
		return PI_STEP_OK;
	guess.pc = r[PI_RAX];
	if (pi_try_caller(jvm, walk, guess))
		return PI_STEP_OK;
	/* The entries for Math's methods make room on the stack and call out. */
	for (uint64_t slot = r[PI_SP]; slot < r[PI_SP] + 64; slot += 8)
		if (pi_stack_word(walk->stack, slot, &guess.pc) && pi_try_caller(jvm, walk, guess))
			return PI_STEP_OK;
	return PI_STEP_FAILED;
}

static enum pi_step step_half_built(struct pi_hotspot *jvm, struct pi_walk *walk)
{
	const uint64_t *r = walk->regs.r;
	uint64_t method = r[PI_RBX];
	struct pi_caller caller = { 0 };

	if (!pi_caller_above(walk->stack, r[PI_FP] + 16, &caller))
		return PI_STEP_NO_STACK;
	caller.sp = r[jvm->sender_sp_register];
	if (r[PI_SP] <= r[PI_FP] + PI_SENDER_SP_SLOT)
		pi_stack_word(walk->stack, r[PI_FP] + PI_SENDER_SP_SLOT, &caller.sp);
	if (r[PI_SP] <= r[PI_FP] + PI_METHOD_SLOT)
		pi_stack_word(walk->stack, r[PI_FP] + PI_METHOD_SLOT, &method);
	if (!pi_add_interpreted(jvm, walk, pi_method_at(jvm, method, false), 0))
		return PI_STEP_NO_STACK;
	pi_walk_return(walk, caller.pc, caller.sp, caller.fp);
	return PI_STEP_OK;
}

/* Finds `leave; pop REGISTER; mov rsp, REGISTER` just behind pc, and with it the caller. */
static bool step_after_leave(struct pi_hotspot *jvm, struct pi_walk *walk, const uint8_t *code)
{
	static const uint8_t numbers[16] = { PI_RAX, PI_RCX, PI_RDX, PI_RBX, PI_SP,  PI_FP,
					     PI_RSI, PI_RDI, PI_R8,  PI_R9,  PI_R10, PI_R11,
					     PI_R12, PI_R13, PI_R14, PI_R15 };
	const uint64_t *r = walk->regs.r;

	for (const uint8_t *after = code; after > code - LONGEST_EXIT - CLEAR_FLAG_SIZE; after--) {
		const uint8_t *pop =
			after + (memcmp(after, CLEAR_FLAG, 3) == 0 ? CLEAR_FLAG_SIZE : 0);
		bool high = pop[0] == 0x41;
		const uint8_t *move = pop + 1 + high;
		if (after[-1] != LEAVE || (pop[high] & 0xf8) != 0x58 || (move[0] & 0xfe) != 0x48 ||
		    move[1] != 0x8b || (move[2] & 0xf8) != 0xe0)
			continue;
		struct pi_caller guess = { r[numbers[(pop[high] & 7) | high << 3]],
					   r[numbers[(move[2] & 7) | (move[0] & 1) << 3]],
					   r[PI_FP] };
		if (pop >= code)
			pi_stack_word(walk->stack, r[PI_SP], &guess.pc);
		return pi_try_caller(jvm, walk, guess);
	}
	return false;
}

enum pi_step pi_step_any_frame(struct pi_hotspot *jvm, struct pi_walk *walk)
{
	const uint64_t *r = walk->regs.r;
	uint64_t pc = r[PI_PC];

	if (!walk->interrupted)
		return pi_step_finished_frame(jvm, walk);

	const struct pi_stub *entry = pi_method_entry_at(jvm, pc);
	if (entry) {
		uint64_t building = find_frame_building(jvm, entry);
		if (!building || pc <= building + 2)
			return step_before_frame(jvm, walk, pc == building + 2);
		if (r[PI_SP] <= r[PI_FP] && r[PI_SP] > r[PI_FP] + jvm->bcp_slot)
			return step_half_built(jvm, walk);
	}
	struct pi_site *site = pi_site_at(jvm, pc, true);
	if (site && step_after_leave(jvm, walk, pi_site_code(jvm, site, pc)))
		return pi_site_add_frames(jvm, site, pc, walk) ? PI_STEP_OK : PI_STEP_NO_STACK;
	return pi_step_finished_frame(jvm, walk);
}

int pi_frames_describe(struct pi_hotspot *jvm, struct pi_err *err PI_UNUSED)
{
	jvm->bcp_slot = jvm->version < 9 ? -56 : -64;
	jvm->locals_slot = -56;
	jvm->bcp_register = jvm->sender_sp_register = PI_R13;
	return 0;
}
