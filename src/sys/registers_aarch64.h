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

/* Of a system call. */
#define PI_ARGUMENT_1 0
#define PI_ARGUMENT_2 1
#define PI_ARGUMENT_3 2

/* Bytes below the stack pointer that a function may use. */
#define PI_RED_ZONE 0

#endif
