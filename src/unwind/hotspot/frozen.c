#include "unwind/hotspot/frozen.h"

#include <string.h>

#include "unwind/hotspot/callers.h"
#include "unwind/hotspot/continuations.h"
#include "unwind/hotspot/frames.h"
#include "unwind/hotspot/stubs.h"

/* Between the barrier and the entry frame lie the arguments of one call, 255 at most. */
#define LARGEST_ARGUMENTS (256 * 8)

/* Any address serves: a chunk refers to its own frames only by their distance in words. */
#define CHUNK_ADDRESS (UINT64_C(1) << 32)

/* A frame's return address and saved frame pointer lie below `sp`; its own slots start at
 * `own_sp`. */
struct cursor {
	struct pi_stack chunk;
	uint64_t sp, own_sp, end;
};

/* The address that the slot points to by its distance from `base`, or 0. */
static uint64_t follow(const struct cursor *at, uint64_t slot, uint64_t base)
{
	uint64_t words;

	return pi_stack_word(&at->chunk, slot, &words) ? base + 8 * words : 0;
}

static bool step_interpreted(struct pi_hotspot *jvm, struct cursor *at, struct pi_walk *walk)
{
	uint64_t fp = follow(at, at->sp - 16, at->sp - 16), bcp;
	const struct pi_method *method = fp > at->sp && fp < at->end
						 ? pi_interpreted_method(jvm, &at->chunk, fp, &bcp)
						 : NULL;

	if (!method || !pi_walk_add(walk, pi_method_interpreted(jvm, method, bcp)))
		return false;
	at->sp = follow(at, fp + jvm->locals_slot, fp) + 8 >= at->end ? at->end : fp + 16;
	at->own_sp = follow(at, fp + PI_SENDER_SP_SLOT, fp);
	return true;
}

static bool step_compiled(struct pi_hotspot *jvm, struct cursor *at, uint64_t pc,
			  struct pi_walk *walk)
{
	struct pi_site *site = pi_return_site(jvm, &at->chunk, at->own_sp, &pc);

	if (!site || !site->described || at->own_sp + site->blob->frame_size <= at->sp ||
	    !pi_site_add_frames(jvm, site, pc, walk))
		return false;
	at->sp = at->own_sp = at->own_sp + site->blob->frame_size;
	return true;
}

static bool add_chunk(struct pi_hotspot *jvm, const uint8_t *bytes, uint64_t size,
		      struct pi_walk *walk)
{
	struct cursor at = { .chunk.pieces[0] = { CHUNK_ADDRESS, size, bytes },
			     .sp = CHUNK_ADDRESS + 16,
			     .own_sp = CHUNK_ADDRESS + 16,
			     .end = CHUNK_ADDRESS + size };

	while (at.sp + 16 <= at.end) {
		uint64_t pc;
		if (!pi_return_address_at(&at.chunk, at.sp - 8, &pc) ||
		    !pi_hotspot_contains(jvm, pc))
			return false;
		/* Since JDK 24 the JVM may suspend a thread within a call into the VM. While it
		 * does, the same frames are on the stack and in the heap. So only Java calls
		 * count. */
		if (pi_is_interpreted_return(jvm, pc) ? !step_interpreted(jvm, &at, walk)
						      : !step_compiled(jvm, &at, pc, walk))
			return false;
	}
	return at.sp <= at.end;
}

static bool add_chunks(struct pi_hotspot *jvm, const struct pi_frozen *frozen, struct pi_walk *walk)
{
	uint64_t used = frozen->chunks * sizeof(uint64_t);

	for (uint32_t i = 0; i < frozen->chunks; i++) {
		uint64_t size;
		memcpy(&size, frozen->bytes + i * sizeof(size), sizeof(size));
		if (size > frozen->size - used || !add_chunk(jvm, frozen->bytes + used, size, walk))
			return false;
		used += size;
	}
	return frozen->chunks > 0;
}

static bool is_of_continuation(const struct pi_names *names, uint32_t frame, const char *method)
{
	const struct pi_function *function =
		pi_names_function(names, pi_names_frame(names, frame)->function);

	return strcmp(pi_names_string(names, function->name), method) == 0 &&
	       strcmp(pi_names_string(names, function->owner), "jdk.internal.vm.Continuation") == 0;
}

static bool is_yield(const struct pi_names *names, uint32_t frame)
{
	return is_of_continuation(names, frame, "yield0");
}

/* At the end of a yield the stack's frames are in the heap already, and must not show twice. */
static bool drop_repeats(const struct pi_names *names, pi_frame_list *frames, size_t first_frozen)
{
	uint32_t *items = frames->items;
	size_t first = 0;

	if (first_frozen == frames->count || !is_yield(names, items[first_frozen]))
		return true;
	while (!is_yield(names, items[first]))
		first++;
	memmove(&items[first], &items[first_frozen],
		(frames->count - first_frozen) * sizeof(*items));
	frames->count -= first_frozen - first;
	return first < first_frozen;
}

static bool add_frozen(struct pi_hotspot *jvm, struct pi_walk *walk)
{
	const struct pi_frozen *frozen = &walk->stack->frozen;
	size_t first_frozen = walk->frames->count;

	if (add_chunks(jvm, frozen, walk) &&
	    drop_repeats(pi_hotspot_names(jvm), walk->frames, first_frozen))
		/* A chunk that the collector is moving may have lost the link to its parent. */
		return frozen->whole && walk->frames->count > 0 &&
		       is_of_continuation(pi_hotspot_names(jvm),
					  walk->frames->items[walk->frames->count - 1], "enter");
	/* A copy that goes wrong was taken while it changed, so its start is in doubt too. */
	if (walk->frames->count < PI_MAX_DEPTH)
		walk->frames->count = first_frozen;
	return false;
}

enum pi_step pi_step_continuation(struct pi_hotspot *jvm, struct pi_site *site, uint64_t pc,
				  struct pi_walk *walk)
{
	uint64_t entry = walk->stack->frozen.entry, sp = walk->regs.r[PI_SP];
	bool known = entry >= sp && pi_continuations_entry_pc(jvm);

	if (!known)
		pi_continuations_explain(jvm);
	if (!walk->interrupted && pi_is_return_barrier(jvm, site, pc)) {
		if (!known || entry - sp > LARGEST_ARGUMENTS || !add_frozen(jvm, walk))
			return PI_STEP_NO_STACK;
	} else if (!pi_site_add_frames(jvm, site, pc, walk) || !known) {
		return PI_STEP_NO_STACK;
	}
	/* The entry frame has a fixed size and has saved the frame pointer, so that is not
	 * needed. */
	pi_walk_return(walk, jvm->continuations.entry_pc, entry, 0);
	return PI_STEP_OK;
}
