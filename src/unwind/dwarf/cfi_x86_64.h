/* cfi_x86_64.h: what call frame information leaves to the calling convention. */
#ifndef PI_UNWIND_DWARF_CFI_X86_64_H
#define PI_UNWIND_DWARF_CFI_X86_64_H

#include "unwind/dwarf/cfi.h"
#include "unwind/dwarf/cfi_row.h"
#include "unwind/elf/go_table.h"

/* rbx, rbp and r12 to r15. */
#define PI_CALLEE_SAVED (UINT64_C(1) << PI_RBX | UINT64_C(1) << PI_FP | UINT64_C(0xf) << PI_R12)

/* The saved frame pointer and the return address are the last words of a frame. */
#define PI_FRAME_RECORD_IS_ON_TOP true

/* The vDSO, the PLT and the C library's signal trampoline all bring rules that are right. */
#define pi_cfi_mend_signal_row(elf, address, row, range) ((void)0)

/* Go's frame pointers give all but the caller of a function that has no frame. */
static inline bool pi_cfi_row_by_code(struct pi_elf *elf, uint64_t address, struct pi_cfi_row *row,
				      struct pi_cfi_range *range)
{
	struct pi_go_function function;

	if (!pi_elf_go_function_at(elf, address, &function) || !function.is_frameless)
		return false;
	*row = (struct pi_cfi_row){ .cfa_register = PI_SP, .cfa_offset = 8 };
	row->columns[PI_PC] = (struct pi_cfi_column){ PI_CFI_AT_OFFSET, .number = -8 };
	*range = (struct pi_cfi_range){ function.symbol.address,
					function.symbol.address + function.symbol.size, false };
	return true;
}

static inline uint64_t pi_plain_return_address(uint64_t address)
{
	return address;
}

#endif
