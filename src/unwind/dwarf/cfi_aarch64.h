/* cfi_aarch64.h: what call frame information leaves to the calling convention. */
#ifndef PI_UNWIND_DWARF_CFI_AARCH64_H
#define PI_UNWIND_DWARF_CFI_AARCH64_H

#include "unwind/dwarf/cfi.h"
#include "unwind/dwarf/cfi_row.h"

/* x19 to x29. */
#define PI_CALLEE_SAVED (UINT64_C(0x7ff) << 19)

/* The saved frame pointer and the return address may lie anywhere in a frame. */
#define PI_FRAME_RECORD_IS_ON_TOP false

/* A row for code that has none, by what its instructions do. False if they do not tell. */
bool pi_cfi_row_by_code(struct pi_elf *elf, uint64_t address, struct pi_cfi_row *row,
			struct pi_cfi_range *range);

/* Before Linux 5.8 the vDSO's signal trampoline had a row that skips the interrupted function. */
void pi_cfi_mend_signal_row(struct pi_elf *elf, uint64_t address, struct pi_cfi_row *row,
			    struct pi_cfi_range *range);

/* Without the signature of pointer authentication, if it has one. */
static inline uint64_t pi_plain_return_address(uint64_t address)
{
#if defined(__aarch64__)
	register uint64_t link __asm__("x30") = address;

	/* XPACLRI, which CPUs without the feature run as a NOP. */
	__asm__("hint #7" : "+r"(link));
	return link;
#else
	return address & ((UINT64_C(1) << 48) - 1);
#endif
}

#endif
