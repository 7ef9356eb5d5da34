/* cfi_row.h: runs call frame instructions (DWARF 5, section 6.4.2) up to one address. */
#ifndef PI_UNWIND_DWARF_CFI_ROW_H
#define PI_UNWIND_DWARF_CFI_ROW_H

#include "sys/thread_state.h"
#include "unwind/elf/frames.h"

/* Where the caller's value of a register is. The CFA is the stack pointer before the call. */
enum pi_cfi_how {
	PI_CFI_UNSTATED,
	PI_CFI_UNDEFINED,
	PI_CFI_SAME,
	PI_CFI_AT_OFFSET, /* in memory, at the CFA + `number` */
	PI_CFI_IS_OFFSET,
	PI_CFI_IN_REGISTER, /* `number` */
	PI_CFI_AT_EXPRESSION,
	PI_CFI_IS_EXPRESSION,
};

struct pi_cfi_column {
	enum pi_cfi_how how;
	int32_t number; /* for an expression, its size */
	const uint8_t *expression;
};

struct pi_cfi_row {
	uint64_t cfa_register;
	int32_t cfa_offset;
	struct pi_cfi_column cfa_expression; /* overrides those two if stated */
	struct pi_cfi_column columns[PI_REGS];
};

/* False if the instructions are damaged or unknown. Expressions point into the FDE. */
bool pi_cfi_row_at(const struct pi_fde *fde, uint64_t address, struct pi_cfi_row *row);

#endif
