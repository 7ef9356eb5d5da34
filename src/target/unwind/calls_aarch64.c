#include "target/unwind/calls.h"

bool pi_follows_call(const uint8_t *code)
{
	uint32_t instruction;

	memcpy(&instruction, code - 4, 4);
	/* BL, and BLR with or without pointer authentication. */
	return (instruction & 0xfc000000) == 0x94000000 || (instruction & 0xfefff000) == 0xd63f0000;
}

bool pi_leave_frameless(const struct pi_stack *stack __attribute__((unused)), struct pi_regs *regs)
{
	regs->r[PI_PC] = regs->r[PI_LR];
	return regs->known >> PI_LR & 1;
}
