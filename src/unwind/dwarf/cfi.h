/* cfi.h: steps from a native frame to its caller by the call frame information in its ELF file. */
#ifndef PI_UNWIND_DWARF_CFI_H
#define PI_UNWIND_DWARF_CFI_H

#include "base/arena.h"
#include "sys/thread_state.h"
#include "unwind/elf/elf.h"

/* How to unwind at one address. It refers to nothing outside its arena. */
struct pi_cfi_rule;

/* The range of code that one entry describes: a function, or a part of one. */
struct pi_cfi_range {
	uint64_t start, end;
	bool signal_frame; /* its caller was interrupted, so that pc is no return address */
};

/* For a return address, pass the address before it. NULL if there is no usable information. */
const struct pi_cfi_rule *pi_cfi_find(struct pi_elf *elf, uint64_t address, struct pi_arena *arena,
				      struct pi_cfi_range *range);

/* Turns `regs` into the caller's, which are only meaningful after PI_STEP_OK. Always returns. */
enum pi_step pi_cfi_step(const struct pi_cfi_rule *rule, const struct pi_stack *stack,
			 struct pi_regs *regs);

/* Whether the frame is found by the frame pointer. */
bool pi_cfi_needs_fp(const struct pi_cfi_rule *rule);

/* The bytes that the frame's saved registers and its return address take. */
uint32_t pi_cfi_saved_size(const struct pi_cfi_rule *rule);

#define PI_SHORT_RULE_SAVED 10

/* The usual rule. Slots count words down from the CFA. */
struct pi_short_rule {
	uint32_t kept;
	int32_t cfa_offset;
	uint8_t cfa_register, pc_slot, depth, saved_count;
	struct {
		uint8_t target, slot;
	} saved[PI_SHORT_RULE_SAVED];
};

/* False if the rule has no short form. */
bool pi_cfi_shorten(const struct pi_cfi_rule *rule, struct pi_short_rule *out);

#endif
