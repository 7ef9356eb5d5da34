/* cfi_aarch64.h: what call frame information leaves to the calling convention. */
#ifndef PI_CFI_AARCH64_H
#define PI_CFI_AARCH64_H

#include "target/unwind/state.h"

/* x19 to x29. */
#define PI_CALLEE_SAVED (UINT64_C(0x7ff) << 19)

/* Without the signature of pointer authentication, if it has one. */
static inline uint64_t pi_plain_return_address(uint64_t address)
{
	register uint64_t link __asm__("x30") = address;

	/* XPACLRI, which CPUs without the feature run as a NOP. */
	__asm__("hint #7" : "+r"(link));
	return link;
}

#endif
