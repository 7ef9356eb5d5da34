#include "unwind/dwarf/cfi_aarch64.h"

#include "unwind/dwarf/inference_aarch64.h"

/* When a handler has returned, the stack pointer points at the kernel's rt_sigframe. This is the
 * offset of uc.uc_mcontext.regs in it. */
#define SAVED_REGISTERS 312

static uint32_t fetch_from_file(void *elf, uint64_t address)
{
	uint32_t instruction;

	return pi_elf_read(elf, address, &instruction, sizeof(instruction)) ? instruction : 0;
}

static bool is_trampoline(struct pi_elf *elf, uint64_t start)
{
	/* mov x8, SYS_rt_sigreturn; svc 0 */
	return fetch_from_file(elf, start) == 0xd2801168 &&
	       fetch_from_file(elf, start + PI_INSTRUCTION) == 0xd4000001;
}

static bool trampoline_row(struct pi_elf *elf, uint64_t address, struct pi_cfi_row *row,
			   struct pi_cfi_range *range)
{
	/* The trampoline begins at a return address, so the byte before it counts too. */
	uint64_t start = (address + 1) & ~(PI_INSTRUCTION - 1);

	if (!is_trampoline(elf, start)) {
		start = (address & ~(PI_INSTRUCTION - 1)) - PI_INSTRUCTION;
		if (!is_trampoline(elf, start))
			return false;
	}
	*range = (struct pi_cfi_range){ start, start + 2 * PI_INSTRUCTION, true };
	*row = (struct pi_cfi_row){ .cfa_register = PI_SP };
	/* The stack pointer and the pc follow x30, as in our own numbering. */
	for (int i = 0; i < PI_REGS; i++)
		row->columns[i] = (struct pi_cfi_column){ .how = PI_CFI_AT_OFFSET,
							  .number = SAVED_REGISTERS + 8 * i };
	return true;
}

void pi_cfi_mend_signal_row(struct pi_elf *elf, uint64_t address, struct pi_cfi_row *row,
			    struct pi_cfi_range *range)
{
	trampoline_row(elf, address, row, range);
}

bool pi_cfi_row_by_code(struct pi_elf *elf, uint64_t address, struct pi_cfi_row *row,
			struct pi_cfi_range *range)
{
	/* Only the byte before a return address is not the start of an instruction. */
	bool after_call = address % PI_INSTRUCTION != 0;

	if (trampoline_row(elf, address, row, range))
		return true;
	*range = (struct pi_cfi_range){ address, address + 1, false };
	return pi_infer_row(fetch_from_file, elf, address + after_call, after_call, row);
}
