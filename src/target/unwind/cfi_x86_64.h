/* cfi_x86_64.h: what call frame information leaves to the calling convention. */
#ifndef PI_CFI_X86_64_H
#define PI_CFI_X86_64_H

#include "target/unwind/state.h"

/* rbx, rbp and r12 to r15. */
#define PI_CALLEE_SAVED (UINT64_C(1) << PI_RBX | UINT64_C(1) << PI_FP | UINT64_C(0xf) << PI_R12)

static inline uint64_t pi_plain_return_address(uint64_t address)
{
	return address;
}

#endif
