#include "unwind/fast_walk.h"

#include "unwind/blocked.h"
#include "unwind/dwarf/cfi_cpu.h"
#include "unwind/last_walk.h"

#define BIT(number) (UINT64_C(1) << (number))

/* A leaf's caller is a guess until this many frames above it have been valid. */
#define PROVING_STEPS 3
#define LARGEST_ENTRY_FRAME 4096

/* About the part of a stack that differs from the thread's previous one. */
#define PREFETCHED_STACK 2048

static inline bool is_runtime_code(const struct pi_process *process, uint64_t pc)
{
	return pc >= process->runtime_start && pc < process->runtime_end;
}

static inline bool leave_native(const struct pi_short_rule *rule, struct pi_walk *walk)
{
	const struct pi_stack_piece *piece = walk->stack->pieces;
	struct pi_regs *regs = &walk->regs;
	uint64_t cfa = regs->r[rule->cfa_register] + (uint64_t)rule->cfa_offset;
	uint64_t known = (regs->known & rule->kept) | BIT(PI_PC) | BIT(PI_SP);

	if (!(regs->known & BIT(rule->cfa_register)) || cfa <= regs->r[PI_SP] ||
	    !pi_piece_has(piece, cfa - 8 * (uint64_t)rule->depth, cfa))
		return false;
	for (size_t i = 0; i < rule->saved_count; i++) {
		regs->r[rule->saved[i].target] =
			pi_piece_word(piece, cfa - 8 * (uint64_t)rule->saved[i].slot);
		known |= BIT(rule->saved[i].target);
	}
	regs->r[PI_PC] =
		pi_plain_return_address(pi_piece_word(piece, cfa - 8 * (uint64_t)rule->pc_slot));
	regs->r[PI_SP] = cfa;
	regs->known = known;
	walk->interrupted = false;
	return true;
}

/* A runtime's frame ends at `top` with the return address, and the frame pointer below that. */
static inline bool leave_generated(const struct pi_process *process,
				   const struct pi_cached_step *step, struct pi_walk *walk)
{
	const struct pi_stack_piece *piece = walk->stack->pieces;
	uint64_t sp = walk->regs.r[PI_SP], fp = walk->regs.r[PI_FP];
	uint64_t top = step->kind == PI_KIND_ENTRY ? fp + 16 : sp + step->size;

	if (top <= sp || !pi_piece_has(piece, top - (step->keeps_fp ? 8 : 16), top))
		return false;

	uint64_t pc = pi_plain_return_address(pi_piece_word(piece, top - 8));
	if (step->kind == PI_KIND_ENTRY ? fp - sp >= LARGEST_ENTRY_FRAME
					: !is_runtime_code(process, pc))
		return false;
	pi_walk_return(walk, pc, top, step->keeps_fp ? fp : pi_piece_word(piece, top - 16));
	return true;
}

/* Returns the step that it took, or NULL. */
static inline const struct pi_cached_step *leave_interpreted(const struct pi_step_cache *cache,
							     struct pi_walk *walk)
{
	const struct pi_interpreter_layout *layout = &cache->interpreter;
	const struct pi_stack_piece *piece = walk->stack->pieces;
	uint64_t sp = walk->regs.r[PI_SP], fp = walk->regs.r[PI_FP],
		 lowest = fp + (uint64_t)layout->bcp_slot;

	if (walk->interrupted || !pi_walk_knows_fp(walk) || fp % 8 || lowest < sp ||
	    !pi_piece_has(piece, lowest, fp + 16))
		return NULL;

	uint64_t method = pi_piece_word(piece, fp + (uint64_t)layout->method_slot);
	uint64_t caller_sp = pi_piece_word(piece, fp + (uint64_t)layout->sender_sp_slot);
	const struct pi_cached_step *step =
		pi_step_find(cache, pi_bytecode_key(method, pi_piece_word(piece, lowest)));
	if (!step || step->method != method)
		return NULL;
	pi_walk_return(walk, pi_plain_return_address(pi_piece_word(piece, fp + 8)),
		       PI_MAX(caller_sp, fp + 16), pi_piece_word(piece, fp));
	return step;
}

static inline const struct pi_cached_step *leave(const struct pi_process *process,
						 struct pi_walk *walk, bool is_proving)
{
	const struct pi_step_cache *cache = &process->steps;
	uint64_t pc = walk->regs.r[PI_PC];

	if (pc >= cache->interpreter.start && pc < cache->interpreter.end)
		return leave_interpreted(cache, walk);

	const struct pi_cached_step *step =
		pc >> 62 ? NULL : pi_step_find(cache, pi_step_key(pc, walk->interrupted));
	if (!step || (is_proving && step->kind <= PI_KIND_FIRST))
		return NULL;
	if (step->kind == PI_KIND_FIRST)
		return step;
	return (step->kind == PI_KIND_NATIVE ? leave_native(&step->rule, walk)
					     : leave_generated(process, step, walk))
		       ? step
		       : NULL;
}

static inline void add_frames(pi_frame_list *frames, const struct pi_cached_step *step)
{
	/* A copy of a fixed size needs no loop, whose end could not be predicted. */
	if (step->frame_count <= PI_STEP_FRAMES)
		memcpy(frames->items + frames->count, step->frames, sizeof(step->frames));
	else
		memcpy(frames->items + frames->count, step->many_frames,
		       step->frame_count * sizeof(*frames->items));
	frames->count += step->frame_count;
}

bool pi_walk_fast(const struct pi_process *process, struct pi_walk *walk,
		  struct pi_unwound *reached)
{
	pi_frame_list *frames = walk->frames;
	size_t leaf_depth = frames->count;
	unsigned unproven = 0;
	const uint64_t *r = walk->regs.r;
	uint64_t leaf_pc = r[PI_PC], leaf_sp = r[PI_SP], leaf_fp = r[PI_FP],
		 leaf_known = walk->regs.known;

	if (!pi_step_cache_is_on(&process->steps))
		return false;

	struct pi_last_walk *last = walk->last;
	size_t shared = last ? pi_last_walk_usable(last, &process->steps) : 0, count = 0;
	struct pi_taken_step taken[PI_REMEMBERED_STEPS];
	while (frames->count + UINT8_MAX < PI_MAX_DEPTH &&
	       pi_vector_reserve(frames, frames->count + UINT8_MAX)) {
		struct pi_taken_step next = { NULL, r[PI_PC], r[PI_SP], r[PI_FP] };
		bool was_interrupted = walk->interrupted;

		while (shared > 0 && last->steps[shared - 1].sp < next.sp)
			shared--;
		if (shared > 0 && last->steps[shared - 1].sp == next.sp &&
		    last->steps[shared - 1].pc == next.pc && !unproven && !was_interrupted &&
		    pi_last_walk_join(last, &shared, walk, reached)) {
			pi_last_walk_keep(last, &process->steps, shared, taken, count, walk->stack);
			return true;
		}

		const struct pi_cached_step *step = next.step = leave(process, walk, unproven > 0);
		if (!step)
			break;
		count %= PI_REMEMBERED_STEPS;
		taken[count] = next;
		count += !was_interrupted;
		if (step->kind == PI_KIND_FIRST)
			pi_walk_note_frame(walk, reached);
		add_frames(frames, step);
		if (step->kind == PI_KIND_FIRST) {
			reached->status = PI_STACK_WHOLE;
			if (last)
				pi_last_walk_keep(last, &process->steps, 0, taken, count,
						  walk->stack);
			return true;
		}
		unproven = step->kind == PI_KIND_LEAF	 ? PROVING_STEPS
			   : step->kind == PI_KIND_ENTRY ? 0
							 : unproven - (unproven > 0);
	}
	if (unproven > 0) {
		pi_walk_return(walk, leaf_pc, leaf_sp, leaf_fp);
		walk->regs.known = leaf_known;
		walk->interrupted = true;
		frames->count = leaf_depth;
	}
	return false;
}

void pi_walk_prefetch(const struct pi_process *process, const struct pi_regs *regs,
		      const struct pi_stack *stack)
{
	const struct pi_stack_piece *piece = stack->pieces;

	if (!process->steps.steps)
		return;
	__builtin_prefetch(pi_step_pair(&process->steps, pi_step_key(regs->r[PI_PC], true)));
	/* Return addresses are found one after the other, but their steps can be loaded together.
	 */
	for (uint64_t at = 0; at + 8 <= PI_MIN(piece->size, PREFETCHED_STACK); at += 8) {
		uint64_t word = pi_piece_word(piece, piece->address + at);

		if (is_runtime_code(process, word))
			__builtin_prefetch(pi_step_pair(&process->steps, pi_step_key(word, false)));
	}
}
