/* calls.h: what the CPU's calls look like, for code that has no unwind information. */
#ifndef PI_CALLS_H
#define PI_CALLS_H

#include "target/unwind/state.h"

#define PI_LONGEST_CALL 8

/* Whether a call instruction ends at `code`. PI_LONGEST_CALL bytes before it can be read. */
bool pi_follows_call(const uint8_t *code);

/* The caller of a function that has not moved the stack pointer. False outside the copy. */
bool pi_leave_frameless(const struct pi_stack *stack, struct pi_regs *regs);

#endif
