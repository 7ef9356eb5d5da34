/* Steps out of compiled methods and stubs. */
#include "unwind/hotspot/frames.h"

#include "unwind/hotspot/steps.h"
#include "unwind/hotspot/stubs.h"

enum {
	PUSH_RBP = 0x55,
	POP_RBP = 0x5d,
	RET = 0xc3,
	LEAVE = 0xc9,
	CALL = 0xe8,
	JUMP = 0xe9
};

/* How much of its frame a compiled method has on the stack, apart from the return address. */
enum built {
	NOTHING,
	ONLY_RBP,
	ALL_BUT_RBP,
	ALL
};

#define STARTS(code, bytes) (memcmp((code), (bytes), sizeof(bytes) - 1) == 0)

static bool is_stack_bang(const uint8_t *code)
{
	return STARTS(code, "\x89\x84\x24") && code[6] == 0xff;
}

static bool is_sub_rsp(const uint8_t *code)
{
	return STARTS(code, "\x48\x83\xec") || STARTS(code, "\x48\x81\xec");
}

static bool is_mov_rbp_rsp(const uint8_t *code)
{
	return STARTS(code, "\x48\x8b\xec");
}

/* cmp rsp, [r15 + poll], and the branch after it. Before JDK 16 it was a load from a page. */
static bool is_return_poll(const uint8_t *code)
{
	if (STARTS(code, "\x49\x3b\xa7") || STARTS(code, "\x49\x3b\x67"))
		return true;
	if (STARTS(code, "\x0f\x87"))
		return STARTS(code - 7, "\x49\x3b\xa7") || STARTS(code - 4, "\x49\x3b\x67");
	if (STARTS(code, "\x41\x85\x02\xc3") || (STARTS(code, "\x85\x05") && code[6] == RET))
		return true;
	return code[-1] == POP_RBP && (STARTS(code, "\x4d\x8b\x97") || STARTS(code, "\x49\xba"));
}

/* lea r10, [the poll]; mov [r15 + saved pc], r10; jmp to the safepoint handler. */
static bool is_return_poll_slow_path(const uint8_t *code)
{
	return STARTS(code + 10, "\x4d\x89\x97") || STARTS(code + 7, "\x4d\x89\x97") ||
	       (STARTS(code, "\x4d\x89\x97") && code[7] == JUMP) ||
	       (code[0] == JUMP && STARTS(code - 7, "\x4d\x89\x97"));
}

static bool has_made_room(struct pi_hotspot *jvm, const struct pi_blob *blob, uint64_t pc)
{
	uint8_t code[128];
	size_t size = PI_MIN(pc - blob->verified_entry, sizeof(code) - 2);

	if (pc < blob->verified_entry ||
	    !pi_memory_read(jvm->memory, blob->verified_entry, code, size + 2))
		return false;
	for (size_t i = 0; i < size; i++)
		if (is_sub_rsp(code + i))
			return true;
	return false;
}

/* By the instruction at pc, since an OSR entry or an exit can be anywhere in the method. */
static enum built how_much_is_built(struct pi_hotspot *jvm, struct pi_site *site, uint64_t pc)
{
	const struct pi_blob *blob = site->blob;
	const uint8_t *code = pi_site_code(jvm, site, pc);
	bool entering = (int64_t)(pc - blob->code) < blob->frame_complete;

	if (blob->frame_size == 0 || code[0] == RET || is_stack_bang(code) ||
	    is_return_poll(code) ||
	    (code[0] == PUSH_RBP && (is_sub_rsp(code + 1) || is_mov_rbp_rsp(code + 1))) ||
	    (code[0] == JUMP && code[-1] == POP_RBP) ||
	    (blob->kind == PI_BLOB_METHOD && is_return_poll_slow_path(code)))
		return NOTHING;
	if (code[0] == POP_RBP || is_mov_rbp_rsp(code) ||
	    (is_sub_rsp(code) && (code[-1] == PUSH_RBP || is_mov_rbp_rsp(code - 3))))
		return ONLY_RBP;
	if (!entering)
		return ALL;
	if (STARTS(code, "\x48\x89\x6c\x24") || STARTS(code, "\x48\x89\xac\x24"))
		return ALL_BUT_RBP;
	return has_made_room(jvm, blob, pc) ? ALL : NOTHING;
}

/* What the next instructions take off the stack: a stub's arguments, or saved registers. */
static uint64_t bytes_being_popped(const uint8_t *code)
{
	uint64_t bytes = 0;

	for (const uint8_t *end = code + PI_CODE_WINDOW - 1; code < end && *code != POP_RBP;
	     bytes += 8) {
		code += *code == 0x41;
		if ((*code++ & 0xf8) != 0x58)
			break;
	}
	return bytes;
}

static bool try_built(struct pi_hotspot *jvm, struct pi_walk *walk, const struct pi_blob *blob,
		      enum built built)
{
	uint64_t sp = walk->regs.r[PI_SP];

	switch (built) {
	case NOTHING:
		return pi_try_return_at(jvm, walk, sp);
	case ONLY_RBP:
		return pi_try_frame_below(jvm, walk, sp + 16);
	case ALL_BUT_RBP:
		return pi_try_return_at(jvm, walk, sp + blob->frame_size - 8);
	default:
		return blob->frame_size > 0 && pi_try_frame_below(jvm, walk, sp + blob->frame_size);
	}
}

/* The return address is in rax while a method handle's linker or an adapter moves arguments. */
static bool try_popped_return(struct pi_hotspot *jvm, struct pi_walk *walk)
{
	const uint64_t *r = walk->regs.r;

	return walk->interrupted &&
	       pi_try_caller(jvm, walk, (struct pi_caller){ r[PI_RAX], r[PI_SP], r[PI_FP] });
}

/* A method calls the interpreter through `mov rbx, Method; jmp adapter` at its own end. */
static bool is_call_stub(const uint8_t *code)
{
	code -= code[0] == JUMP ? 10 : 0;
	return STARTS(code, "\x48\xbb") && code[10] == JUMP;
}

static bool try_call_stub(struct pi_hotspot *jvm, struct pi_site *site, uint64_t pc,
			  struct pi_walk *walk)
{
	uint64_t sp = walk->regs.r[PI_SP], caller;

	return is_call_stub(pi_site_code(jvm, site, pc)) &&
	       pi_stack_word(walk->stack, sp, &caller) && caller > site->blob->code &&
	       caller < pc && pi_try_return_at(jvm, walk, sp);
}

/* The first guess depends on the instruction alone, so later walks can make it without us. */
static bool try_interrupted(struct pi_hotspot *jvm, struct pi_site *site, uint64_t pc,
			    struct pi_walk *walk)
{
	const uint8_t *code = pi_site_code(jvm, site, pc);
	enum built built = how_much_is_built(jvm, site, pc);
	uint64_t sp = walk->regs.r[PI_SP];

	if (!try_built(jvm, walk, site->blob, built))
		return false;
	if (site->code && !is_call_stub(code) && bytes_being_popped(code) == 0)
		pi_site_cache_step(jvm, site,
				   (struct pi_cached_step){
					   .key = pi_step_key(pc, true),
					   .kind = PI_KIND_LEAF,
					   .keeps_fp = built == NOTHING || built == ALL_BUT_RBP,
					   .size = (uint32_t)(walk->regs.r[PI_SP] - sp) });
	return true;
}

enum pi_step pi_step_compiled(struct pi_hotspot *jvm, struct pi_site *site, uint64_t pc,
			      struct pi_walk *walk)
{
	const struct pi_blob *blob = site->blob;
	uint64_t top = walk->regs.r[PI_SP] + blob->frame_size;

	if (site->described && pi_leave_described(jvm, site, pc, blob->frame_size, walk))
		return PI_STEP_OK;
	/* Such a stub has no frame of its own, and the method must not show twice. */
	if (walk->interrupted && try_call_stub(jvm, site, pc, walk)) {
		walk->frames->count -= site->frame_count ?: 1;
		return PI_STEP_OK;
	}

	uint64_t popping = bytes_being_popped(pi_site_code(jvm, site, pc));
	if (popping > 0 && pi_try_frame_below(jvm, walk, top + popping))
		return PI_STEP_OK;
	if (walk->interrupted ? try_interrupted(jvm, site, pc, walk)
			      : try_built(jvm, walk, blob, ALL))
		return PI_STEP_OK;
	if (blob->kind == PI_BLOB_WRAPPER &&
	    (try_built(jvm, walk, blob, NOTHING) ||
	     pi_try_frame_pointer(jvm, walk, blob->frame_size + PI_LARGEST_SPILL) ||
	     try_popped_return(jvm, walk)))
		return PI_STEP_OK;
	if (walk->interrupted &&
	    (try_built(jvm, walk, blob, ALL) || try_built(jvm, walk, blob, NOTHING)))
		return PI_STEP_OK;
	return pi_step_above_spills(jvm, blob, walk);
}

/* Whether the call before a return address names a target in this routine. */
static bool calls_into(struct pi_hotspot *jvm, uint64_t pc, const struct pi_stub *stub)
{
	struct pi_site *site = pi_site_at(jvm, pc, false);
	const uint8_t *code = site ? pi_site_code(jvm, site, pc) : NULL;
	uint64_t target = 0;
	int32_t distance;

	if (code && code[-5] == CALL) {
		memcpy(&distance, code - 4, sizeof(distance));
		target = pc + (uint64_t)(int64_t)distance;
	} else if (code && STARTS(code - 13, "\x49\xba") && STARTS(code - 3, "\x41\xff\xd2")) {
		memcpy(&target, code - 11, sizeof(target)); /* mov r10, target; call r10 */
	}
	return target >= stub->start && target < stub->end;
}

/* If the slot lies above the stub's own frame pointer, the caller's is saved there. */
static bool try_slot(struct pi_hotspot *jvm, struct pi_walk *walk, uint64_t slot)
{
	struct pi_caller guess = { .sp = slot + 8, .fp = walk->regs.r[PI_FP] };

	if (guess.fp >= walk->regs.r[PI_SP] && guess.fp < slot)
		pi_stack_word(walk->stack, guess.fp, &guess.fp);
	return pi_stack_word(walk->stack, slot, &guess.pc) && pi_try_caller(jvm, walk, guess);
}

/* Looks for the return address on the stack; with `stub`, only for that of a call to it. */
static bool search_stack(struct pi_hotspot *jvm, struct pi_walk *walk, const struct pi_stub *stub)
{
	uint64_t sp = walk->regs.r[PI_SP], fp = walk->regs.r[PI_FP], pc;
	bool near = fp - sp < PI_LARGEST_SPILL;

	/* If rbp is the stub's own, the slots below may be stale, so those above it go first. The
	 * entry barrier has a word between the two. */
	for (uint64_t slot = fp + 8; stub && near && slot <= fp + 16; slot += 8)
		if (pi_holds_generated(jvm, walk, slot, &pc) && calls_into(jvm, pc, stub) &&
		    try_slot(jvm, walk, slot))
			return true;
	for (uint64_t slot = sp; slot <= (near ? fp + 8 : sp + PI_LARGEST_SPILL); slot += 8)
		if (pi_holds_generated(jvm, walk, slot, &pc) &&
		    (!stub || calls_into(jvm, pc, stub)) && try_slot(jvm, walk, slot))
			return true;
	return false;
}

/* The JVM's own code calls some stubs. Its registers may then point into any compiled method. */
static bool try_native_caller(struct pi_hotspot *jvm, struct pi_walk *walk)
{
	uint64_t sp = walk->regs.r[PI_SP], pc;

	if (!walk->interrupted || !pi_stack_word(walk->stack, sp, &pc) ||
	    !pi_returns_to_native(jvm, pc))
		return false;
	pi_walk_return(walk, pc, sp + 8, walk->regs.r[PI_FP]);
	return true;
}

/* An adapter keeps its caller's stack pointer in r13 while it lays out the arguments anew. */
static bool try_adapter(struct pi_hotspot *jvm, struct pi_walk *walk)
{
	const uint64_t *r = walk->regs.r;
	struct pi_caller guess = { r[PI_RAX], r[PI_R13], r[PI_FP] };

	if (!(walk->regs.known >> PI_R13 & 1) || r[PI_R13] - r[PI_SP] > PI_LARGEST_SPILL)
		return false;
	if (walk->interrupted && pi_try_caller(jvm, walk, guess))
		return true;
	return (pi_stack_word(walk->stack, r[PI_SP], &guess.pc) &&
		pi_try_caller(jvm, walk, guess)) ||
	       pi_try_return_at(jvm, walk, r[PI_R13]);
}

enum pi_step pi_step_stub(struct pi_hotspot *jvm, struct pi_site *site, uint64_t pc,
			  struct pi_walk *walk)
{
	const struct pi_blob *blob = site->blob;

	if (pc == jvm->call_stub_return)
		return pi_step_entry_frame(jvm, site, walk);
	if (!walk->interrupted && try_built(jvm, walk, blob, ALL))
		return PI_STEP_OK;

	struct pi_stub stub = pi_stub_at(jvm, blob, pc);
	const uint8_t *code = pi_site_code(jvm, site, pc);
	if (walk->interrupted && is_mov_rbp_rsp(code) && try_built(jvm, walk, blob, ONLY_RBP))
		return PI_STEP_OK;
	if (walk->interrupted && (code[0] == RET || code[0] == PUSH_RBP || pc == stub.start) &&
	    try_built(jvm, walk, blob, NOTHING))
		return PI_STEP_OK;
	if (search_stack(jvm, walk, &stub) ||
	    (walk->interrupted && blob->frame_size == 0 && try_built(jvm, walk, blob, NOTHING)) ||
	    try_built(jvm, walk, blob, ALL) || try_native_caller(jvm, walk) ||
	    try_adapter(jvm, walk) || try_popped_return(jvm, walk) ||
	    pi_try_frame_pointer(jvm, walk, PI_LARGEST_SPILL) || pi_try_other_callers(jvm, walk) ||
	    search_stack(jvm, walk, NULL))
		return PI_STEP_OK;
	return PI_STEP_FAILED;
}
