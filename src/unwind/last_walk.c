#include "unwind/last_walk.h"

#include "unwind/blocked.h"

/* A process whose cache is smaller has had few samples. */
#define LEAST_CAPACITY 512

#define MOST_WORDS_A_STEP 5

struct pi_last_walk *pi_last_walk_of(struct pi_step_cache *cache, uint32_t tid)
{
	if (cache->capacity < LEAST_CAPACITY)
		return NULL;
	if (!cache->last_walks &&
	    !(cache->last_walks = calloc(PI_LAST_WALKS, sizeof(struct pi_last_walk *))))
		return NULL;

	struct pi_last_walk **last = &cache->last_walks[tid % PI_LAST_WALKS];
	if (!*last && (*last = malloc(sizeof(**last)))) {
		(*last)->count = 0;
		cache->last_walks_size += sizeof(**last);
	}
	return *last;
}

size_t pi_last_walk_usable(const struct pi_last_walk *last, const struct pi_step_cache *cache)
{
	if (last->count == 0 || last->generation != cache->generation)
		return 0;
	for (int kind = 0; kind < PI_STEP_KINDS; kind++)
		if (last->checked_ns[kind] < cache->trust_from_ns[kind])
			return 0;
	return last->count;
}

static size_t unchanged_words(const struct pi_last_walk *last, size_t count,
			      const struct pi_stack_piece *piece)
{
	for (size_t i = 0; i < count; i++) {
		uint64_t address = last->words[i].address;

		if (!pi_piece_has(piece, address, address + 8) ||
		    pi_piece_word(piece, address) != last->words[i].word)
			return i;
	}
	return count;
}

bool pi_last_walk_join(const struct pi_last_walk *last, size_t *count, struct pi_walk *walk,
		       struct pi_unwound *reached)
{
	const struct pi_remembered_step *step = &last->steps[*count - 1], *first = last->steps;
	pi_frame_list *frames = walk->frames;

	if ((step->needs_fp && (!pi_walk_knows_fp(walk) || walk->regs.r[PI_FP] != step->fp)) ||
	    frames->count + step->frames + UINT8_MAX >= PI_MAX_DEPTH ||
	    !pi_vector_reserve(frames, frames->count + step->frames + UINT8_MAX)) {
		--*count;
		return false;
	}

	size_t unchanged = unchanged_words(last, step->words, walk->stack->pieces);
	if (unchanged < step->words) {
		while (last->steps[*count - 1].words > unchanged)
			--*count;
		return false;
	}
	memcpy(frames->items + frames->count, last->frames + PI_COUNT(last->frames) - step->frames,
	       step->frames * sizeof(*frames->items));
	frames->count += step->frames - first->frames;
	pi_walk_return(walk, first->pc, first->sp, first->fp);
	pi_walk_note_frame(walk, reached);
	frames->count += first->frames;
	reached->status = PI_STACK_WHOLE;
	return true;
}

static inline void keep_word(struct pi_last_walk *last, struct pi_remembered_step *step,
			     const struct pi_stack_piece *piece, uint64_t address)
{
	last->words[step->words++] =
		(struct pi_stack_slot){ address, pi_piece_word(piece, address) };
}

/* Keeps the words that fast_walk.c has read for a step, but a saved frame pointer only if a caller
 * depends on it, since compiled code holds any value there. False if other registers matter. */
static bool keep_words(struct pi_last_walk *last, const struct pi_step_cache *cache,
		       const struct pi_cached_step *cached, struct pi_remembered_step *step,
		       const struct pi_stack_piece *piece)
{
	const struct pi_remembered_step *caller = step - 1;
	uint64_t pc_slot = caller->sp - 8, fp_slot = caller->sp - 16;

	if (cached->kind == PI_KIND_NATIVE) {
		const struct pi_short_rule *rule = &cached->rule;

		if (rule->cfa_register != PI_SP && rule->cfa_register != PI_FP)
			return false;
		pc_slot = caller->sp - 8 * (uint64_t)rule->pc_slot;
		fp_slot = 0;
		for (size_t i = 0; caller->needs_fp && i < rule->saved_count; i++)
			if (rule->saved[i].target == PI_FP)
				fp_slot = caller->sp - 8 * (uint64_t)rule->saved[i].slot;
		step->needs_fp = rule->cfa_register == PI_FP || (caller->needs_fp && !fp_slot);
	} else if (cached->kind == PI_KIND_BYTECODE) {
		const struct pi_interpreter_layout *layout = &cache->interpreter;

		keep_word(last, step, piece, step->fp + (uint64_t)layout->method_slot);
		keep_word(last, step, piece, step->fp + (uint64_t)layout->bcp_slot);
		keep_word(last, step, piece, step->fp + (uint64_t)layout->sender_sp_slot);
		pc_slot = step->fp + 8;
		fp_slot = step->fp;
		step->needs_fp = true;
	} else {
		step->needs_fp = cached->kind == PI_KIND_ENTRY;
	}
	keep_word(last, step, piece, pc_slot);
	if (caller->needs_fp && fp_slot)
		keep_word(last, step, piece, fp_slot);
	return true;
}

void pi_last_walk_keep(struct pi_last_walk *last, const struct pi_step_cache *cache, size_t shared,
		       const struct pi_taken_step *taken, size_t count,
		       const struct pi_stack *stack)
{
	if (shared == 0) {
		last->generation = cache->generation;
		memset(last->checked_ns, 0xff, sizeof(last->checked_ns));
	}
	for (last->count = shared; count-- > 0 && last->count < PI_REMEMBERED_STEPS;
	     last->count++) {
		const struct pi_cached_step *cached = taken[count].step;
		struct pi_remembered_step *step = &last->steps[last->count];

		*step = (struct pi_remembered_step){
			.pc = taken[count].pc,
			.sp = taken[count].sp,
			.fp = taken[count].fp,
			.words = last->count ? step[-1].words : 0,
			.frames = (last->count ? step[-1].frames : 0) + cached->frame_count,
		};
		if (step->frames > PI_COUNT(last->frames) ||
		    (size_t)step->words + MOST_WORDS_A_STEP > PI_COUNT(last->words) ||
		    (last->count > 0 && !keep_words(last, cache, cached, step, stack->pieces)))
			return;

		const uint32_t *frames = pi_step_frames(cached);
		for (size_t i = 0; i < cached->frame_count; i++)
			last->frames[PI_COUNT(last->frames) - step->frames + i] = frames[i];
		last->checked_ns[cached->kind] =
			PI_MIN(last->checked_ns[cached->kind], cached->checked_ns);
	}
}
