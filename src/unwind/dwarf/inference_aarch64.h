/* inference_aarch64.h: call frame information for code that comes without: the vDSO, the PLT,
 * generated code. A frame pointer is not enough there, because it tells neither whether the link
 * register is current nor where the caller's stack pointer was. */
#ifndef PI_UNWIND_DWARF_INFERENCE_AARCH64_H
#define PI_UNWIND_DWARF_INFERENCE_AARCH64_H

#include "unwind/dwarf/cfi_row.h"

#define PI_INSTRUCTION UINT64_C(4)

/* BL, and BLR with or without pointer authentication. */
static inline bool pi_is_call(uint32_t instruction)
{
	return (instruction & 0xfc000000) == 0x94000000 || (instruction & 0xfefff000) == 0xd63f0000;
}

/* Returns 0, which is no instruction, for an address that cannot be read. */
typedef uint32_t pi_fetch_instruction(void *source, uint64_t address);

/* Follows the code from `pc` to a return, and notes what it takes off the stack on the way. False
 * if there is no way that can be followed. The return address is in the column of the pc. */
bool pi_infer_row(pi_fetch_instruction *fetch, void *source, uint64_t pc, bool after_call,
		  struct pi_cfi_row *row);

#endif
