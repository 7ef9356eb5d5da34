/* calls.h: what the CPU's calls look like, for code that has no unwind information. */
#ifndef PI_UNWIND_CALLS_H
#define PI_UNWIND_CALLS_H

#include "sys/memory.h"
#include "sys/thread_state.h"

#define PI_LONGEST_CALL 8
#define PI_PROLOGUE_SIZE 96

/* Whether a call instruction ends at `code`. PI_LONGEST_CALL bytes before it can be read. */
bool pi_follows_call(const uint8_t *code);

#define PI_THREAD_EXIT_SIZE 8

/* Whether this is the code with which musl's clone() ends a thread whose routine has returned. */
bool pi_is_thread_exit(const uint8_t code[PI_THREAD_EXIT_SIZE]);

#define PI_CLONE_CALL_SIZE 16

/* Whether a thread with these registers, and this code before its pc, has just been cloned. */
bool pi_is_new_thread(const uint8_t before[PI_CLONE_CALL_SIZE], const struct pi_regs *regs);

/* The likely caller of an interrupted function, whose frame pointer may not be set yet. */
bool pi_leave_interrupted(struct pi_memory *memory, const struct pi_stack *stack,
			  struct pi_regs *regs);

/* The likely caller of generated code that begins at `entry` by saving several registers, as
 * hand-written kernels do in place of keeping a frame pointer. */
bool pi_leave_saver(struct pi_memory *memory, uint64_t entry, const struct pi_stack *stack,
		    struct pi_regs *regs);

/* At least how far above the stack pointer the function that starts at `code` keeps its frame
 * pointer, not counting the registers that it saves. */
uint64_t pi_room_for_locals(const uint8_t code[PI_PROLOGUE_SIZE]);

#endif
