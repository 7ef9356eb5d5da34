/* registers_aarch64.h: register numbers as in DWARF; x0 to x28 are 0 to 28. */
#ifndef PI_SYS_REGISTERS_AARCH64_H
#define PI_SYS_REGISTERS_AARCH64_H

enum {
	PI_FP = 29,
	PI_LR,
	PI_SP,
	PI_PC,
	PI_REGS
};

/* Bytes below the stack pointer that a function may use. */
#define PI_RED_ZONE 0

#endif
