/* Steps out of compiled methods and stubs. A frame ends with its record: the caller's frame pointer
 * and the return address. Most methods make room first and store the record second. Wrappers of
 * native methods, and frames too large for that store, push the record first. */
#include "unwind/hotspot/frames.h"

#include "unwind/calls.h"
#include "unwind/hotspot/cpu/instructions_aarch64.h"
#include "unwind/hotspot/steps.h"

#define RECORD_SIZE 16

/* What a method has on the stack at an instruction. */
struct frame {
	uint32_t size;
	bool has_record; /* else the link register and the frame pointer are still the caller's */
};

static const struct frame no_frame = { 0, false };

static bool adds_to_sp(uint32_t instruction)
{
	return (instruction & 0xff8003ff) == 0x910003ff;
}

static bool subtracts_from_sp(uint32_t instruction)
{
	return (instruction & 0xff8003ff) == 0xd10003ff;
}

static bool moves_sp(uint32_t instruction)
{
	if (base_of(instruction) == SP_FIELD &&
	    ((instruction & 0x3a800000) == 0x28800000 || /* ldp, stp */
	     (instruction & 0x3b200400) == 0x38000400 || /* ldr, str */
	     (instruction & 0xbe800000) == 0x0c800000))	 /* ld1, st1 */
		return true;
	return target_of(instruction) == SP_FIELD &&
	       ((instruction & 0xbf800000) == 0x91000000 || /* add, sub a constant */
		(instruction & 0xbfe00000) == 0x8b200000 || /* add, sub a register */
		(instruction & 0xff800000) == 0x92000000);  /* and */
}

static bool stores_record(uint32_t instruction)
{
	return (instruction & 0xffc07fff) == 0xa9007bfd;
}

static bool loads_record(uint32_t instruction)
{
	return (instruction & 0xffc07fff) == 0xa9407bfd;
}

/* The index of the nearest instruction, from `first` on and in that direction, which moves the
 * stack pointer or past which the code does not run straight. */
static int next_change(const uint8_t *code, int first, int direction)
{
	int i = first;

	for (; abs(i) < WINDOW - 2; i += direction) {
		uint32_t instruction = instruction_at(code, i);
		if (moves_sp(instruction) || is_jump(instruction) || pi_is_call(instruction))
			break;
	}
	return i;
}

/* adr x8, the poll; str x8, [x28 + saved pc]; and a jump to the safepoint handler, near or far. */
static bool is_return_poll_slow_path(const uint8_t *code)
{
	for (int i = 0; i >= -4; i--) {
		uint32_t third = instruction_at(code, i + 2);

		if ((instruction_at(code, i) & 0x9f00001f) == 0x10000008 &&
		    (instruction_at(code, i + 1) & 0xffc003ff) == 0xf9000388)
			return is_jump(third) ? i >= -2
					      : (third & 0x9f000000) == 0x90000000; /* adrp */
	}
	return false;
}

/* C2 pushes two words below its frame for a call that leaves the code cache. */
static uint32_t bytes_pushed(const uint8_t *code)
{
	int last = next_change(code, -1, -1);

	last -= pi_is_call(instruction_at(code, last));
	return instruction_at(code, last) == 0xa9bf27ff ? 16 : 0; /* stp xzr, x9, [sp, #-16]! */
}

/* By the instructions around pc, since an OSR entry or an exit can be anywhere in the method. */
static struct frame frame_at(const struct pi_blob *blob, uint64_t pc, const uint8_t *code)
{
	int ahead = next_change(code, 0, 1), behind = next_change(code, -1, -1);
	uint32_t next = instruction_at(code, ahead), last = instruction_at(code, behind);
	bool pushes_first = blob->kind == PI_BLOB_WRAPPER || blob->frame_size >= 512 + RECORD_SIZE;

	if (blob->frame_size == 0 || pc <= blob->verified_entry || next == RETURN ||
	    (blob->kind == PI_BLOB_METHOD && is_return_poll_slow_path(code)))
		return no_frame;
	if (pushes_first) {
		if (next == PUSH_RECORD ? pc - blob->verified_entry < PI_CODE_WINDOW || blob->osr
					: last == POP_RECORD && is_jump(next))
			return no_frame;
		if (next == POP_RECORD
			    ? ahead == 0
			    : last == PUSH_RECORD && pc - blob->verified_entry < PI_CODE_WINDOW)
			return (struct frame){ RECORD_SIZE, true };
	} else {
		if ((subtracts_from_sp(next) && stores_record(instruction_at(code, ahead + 1))) ||
		    (adds_to_sp(last) && loads_record(instruction_at(code, behind - 1))))
			return no_frame;
		if (behind == -1 && subtracts_from_sp(last) &&
		    stores_record(instruction_at(code, 0)))
			return (struct frame){ blob->frame_size, false };
	}
	return (struct frame){ blob->frame_size + bytes_pushed(code), true };
}

static bool try_frame(struct pi_hotspot *jvm, struct pi_walk *walk, struct frame frame)
{
	uint64_t top = walk->regs.r[PI_SP] + frame.size;

	return frame.has_record ? frame.size > 0 && pi_try_frame_below(jvm, walk, top)
				: try_link(jvm, walk, top);
}

/* After a call the link register points into the code itself. */
static bool try_untouched_link(struct pi_hotspot *jvm, const struct pi_blob *blob,
			       struct pi_walk *walk, uint64_t caller_sp)
{
	uint64_t link = pi_plain_return_address(walk->regs.r[PI_LR]);

	return (link < blob->code || link >= blob->end) && try_link(jvm, walk, caller_sp);
}

enum pi_step pi_step_compiled(struct pi_hotspot *jvm, struct pi_site *site, uint64_t pc,
			      struct pi_walk *walk)
{
	const struct pi_blob *blob = site->blob;
	const uint8_t *code = pi_site_code(jvm, site, pc);
	struct frame whole = { blob->frame_size, true };
	struct frame frame =
		walk->interrupted ? frame_at(blob, pc, code)
				  : (struct frame){ blob->frame_size + bytes_pushed(code), true };
	bool is_leaf = walk->interrupted;

	if (site->described && pi_leave_described(jvm, site, pc, frame.size, walk))
		return PI_STEP_OK;
	if (try_frame(jvm, walk, frame)) {
		if (is_leaf && frame.has_record && site->code)
			pi_site_cache_step(jvm, site,
					   (struct pi_cached_step){ .key = pi_step_key(pc, true),
								    .kind = PI_KIND_LEAF,
								    .size = frame.size });
		return PI_STEP_OK;
	}
	if (try_frame(jvm, walk, whole) ||
	    try_untouched_link(jvm, blob, walk, walk->regs.r[PI_SP]) ||
	    (blob->kind == PI_BLOB_WRAPPER &&
	     pi_try_frame_pointer(jvm, walk, blob->frame_size + PI_LARGEST_SPILL)))
		return PI_STEP_OK;
	return pi_step_above_spills(jvm, blob, walk);
}

/* Most stubs return, and show on the way what they have pushed. The JVM's own code calls some. */
static bool try_inferred(struct pi_hotspot *jvm, struct pi_walk *walk)
{
	struct pi_regs regs = walk->regs;

	if (!pi_leave_interrupted(jvm->memory, walk->stack, &regs))
		return false;
	if (!pi_returns_to_native(jvm, regs.r[PI_PC]))
		return pi_try_caller(
			jvm, walk,
			(struct pi_caller){ regs.r[PI_PC], regs.r[PI_SP], regs.r[PI_FP] });
	walk->regs = regs;
	walk->interrupted = false;
	return true;
}

/* Dispatch stubs and adapters jump on, and leave the link register alone. An adapter notes its
 * caller's stack pointer before it lays out the arguments anew. */
static bool try_frameless(struct pi_hotspot *jvm, const struct pi_blob *blob, struct pi_walk *walk)
{
	uint64_t sp = walk->regs.r[PI_SP], sender_sp = walk->regs.r[jvm->sender_sp_register];

	return try_untouched_link(jvm, blob, walk, sp) ||
	       (sender_sp - sp < PI_LARGEST_SPILL &&
		try_untouched_link(jvm, blob, walk, sender_sp));
}

/* A stub without a frame may push a few words: an adapter for a collector's barrier, and the stubs
 * that pass an exception on for the return address itself. */
static bool try_pushed_words(struct pi_hotspot *jvm, const struct pi_blob *blob,
			     struct pi_walk *walk)
{
	const uint64_t *r = walk->regs.r;
	struct pi_caller guess = { .fp = r[PI_FP] };

	for (uint64_t slot = r[PI_SP]; slot < r[PI_SP] + 64; slot += 8) {
		guess.sp = (slot + RECORD_SIZE) & -RECORD_SIZE;
		if ((pi_holds_generated(jvm, walk, slot, &guess.pc) &&
		     pi_try_caller(jvm, walk, guess)) ||
		    try_untouched_link(jvm, blob, walk, guess.sp))
			return true;
	}
	return false;
}

enum pi_step pi_step_stub(struct pi_hotspot *jvm, struct pi_site *site, uint64_t pc,
			  struct pi_walk *walk)
{
	const struct pi_blob *blob = site->blob;
	const uint8_t *code = pi_site_code(jvm, site, pc);
	struct frame whole = { blob->frame_size + bytes_pushed(code), true };

	if (pc == jvm->call_stub_return)
		return pi_step_entry_frame(jvm, site, walk);
	if (walk->interrupted) {
		uint32_t instruction = instruction_at(code, 0);
		bool has_only_record =
			instruction == POP_RECORD || instruction_at(code, -1) == PUSH_RECORD;

		if (try_inferred(jvm, walk) ||
		    (has_only_record &&
		     try_frame(jvm, walk, (struct frame){ RECORD_SIZE, true })) ||
		    ((blob->frame_size == 0 || instruction == PUSH_RECORD) &&
		     try_frameless(jvm, blob, walk)))
			return PI_STEP_OK;
	} else if (blob->frame_size > 0 && try_frame(jvm, walk, whole)) {
		return PI_STEP_OK;
	}
	if ((walk->interrupted && instruction_at(code, -1) == POP_RECORD &&
	     try_frameless(jvm, blob, walk)) ||
	    pi_try_frame_pointer(jvm, walk, PI_LARGEST_SPILL) ||
	    (blob->frame_size > 0 && try_frame(jvm, walk, whole)) ||
	    try_frameless(jvm, blob, walk) || pi_try_other_callers(jvm, walk) ||
	    try_pushed_words(jvm, blob, walk))
		return PI_STEP_OK;
	return PI_STEP_FAILED;
}
