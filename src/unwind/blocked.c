#include "unwind/blocked.h"

#include "unwind/calls.h"
#include "unwind/dwarf/cfi_cpu.h"

#define FRAME_RECORD_SIZE 16
#define USUAL_STACK ((size_t)16 << 10)
#define LARGEST_STACK ((size_t)4 << 20)

/* How far arguments and alloca() may have moved the stack pointer. */
#define LARGEST_SHIFT (64 << 10)

/* Locals that were never written hold old return addresses, so the search starts above them. */
static uint64_t least_frame_size(struct pi_process *process, const struct pi_mapping *mapping,
				 uint64_t address)
{
	uint8_t code[PI_PROLOGUE_SIZE];
	struct pi_arena arena = { 0 };
	struct pi_cfi_range range;
	const struct pi_cfi_rule *rule =
		pi_cfi_find(mapping->module->elf, address - mapping->bias, &arena, &range);
	uint64_t size = 0;

	if (PI_FRAME_RECORD_IS_ON_TOP && rule && pi_cfi_saved_size(rule) >= FRAME_RECORD_SIZE &&
	    pi_memory_read_code(&process->memory, range.start + mapping->bias, code, sizeof(code)))
		size = pi_cfi_saved_size(rule) - FRAME_RECORD_SIZE + pi_room_for_locals(code);
	pi_arena_clear(&arena);
	return size;
}

bool pi_find_frame_pointer(struct pi_process *process, const struct pi_mapping *mapping,
			   struct pi_walk *walk)
{
	uint64_t lowest = walk->regs.r[PI_SP], caller_fp, pc;

	if (mapping)
		lowest += least_frame_size(process, mapping,
					   walk->regs.r[PI_PC] - !walk->interrupted);
	for (uint64_t fp = lowest;
	     fp - lowest < LARGEST_SHIFT && pi_stack_word(walk->stack, fp, &caller_fp) &&
	     pi_stack_word(walk->stack, fp + 8, &pc);
	     fp += 8) {
		/* Code without rules can be left only along a chain of frame pointers. */
		bool chained = caller_fp == 0 || (caller_fp > fp && caller_fp - fp < LARGEST_SHIFT);
		if ((mapping || chained) &&
		    pi_process_is_return_address(process, pi_plain_return_address(pc))) {
			walk->regs.r[PI_FP] = fp;
			walk->regs.known |= UINT64_C(1) << PI_FP;
			return true;
		}
	}
	return false;
}

bool pi_unwind_blocked(struct pi_process *process, const struct pi_regs *regs, pi_stack_copy *copy,
		       bool (*is_still_blocked)(void *context), void *context,
		       pi_frame_list *frames, enum pi_stack_status *status)
{
	uint64_t sp = regs->r[PI_SP];

	/* We do not know where the stack ends, so we copy more only if the walk needs it. */
	for (size_t size = USUAL_STACK;; size *= 4) {
		if (!pi_vector_reserve(copy, size))
			return false;
		size_t copied =
			pi_memory_gather(&process->memory, &(struct iovec){ (void *)sp, size }, 1,
					 copy->items, size);
		if (!is_still_blocked(context))
			return false;
		struct pi_stack stack = { .pieces = { { sp, copied, copy->items } } };
		frames->count = 0;
		*status = pi_unwind(process, regs, &stack, frames).status;
		if (*status != PI_STACK_TRUNCATED || copied < size || size == LARGEST_STACK)
			return true;
	}
}
