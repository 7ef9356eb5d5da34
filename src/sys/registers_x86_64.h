/* registers_x86_64.h: register numbers as in DWARF (System V ABI, figure 3.36). */
#ifndef PI_SYS_REGISTERS_X86_64_H
#define PI_SYS_REGISTERS_X86_64_H

enum {
	PI_RAX,
	PI_RDX,
	PI_RCX,
	PI_RBX,
	PI_RSI,
	PI_RDI,
	PI_FP,
	PI_SP,
	PI_R8,
	PI_R9,
	PI_R10,
	PI_R11,
	PI_R12,
	PI_R13,
	PI_R14,
	PI_R15,
	PI_PC,
	PI_REGS
};

/* Of a system call. */
#define PI_ARGUMENT_1 PI_RDI
#define PI_ARGUMENT_2 PI_RSI
#define PI_ARGUMENT_3 PI_RDX

/* Bytes below the stack pointer that a function may use. */
#define PI_RED_ZONE 128

#endif
