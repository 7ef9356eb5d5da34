/* expression.h: evaluates the DWARF expressions (DWARF 5, section 2.5) of call frame rules. */
#ifndef PI_UNWIND_DWARF_EXPRESSION_H
#define PI_UNWIND_DWARF_EXPRESSION_H

#include "base/cursor.h"
#include "sys/thread_state.h"

/* `first`, unless NULL, is pushed beforehand. The only memory is the stack copy: reading any other
 * gives PI_STEP_NO_STACK. An unknown register, damage or too many steps give PI_STEP_FAILED. */
enum pi_step pi_expression_evaluate(struct pi_cursor code, const uint64_t *first,
				    const struct pi_stack *stack, const struct pi_regs *regs,
				    uint64_t *result);

#endif
