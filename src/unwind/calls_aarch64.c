#include "unwind/calls.h"

#include "unwind/dwarf/cfi_aarch64.h"
#include "unwind/dwarf/inference_aarch64.h"

bool pi_follows_call(const uint8_t *code)
{
	uint32_t instruction;

	memcpy(&instruction, code - PI_INSTRUCTION, sizeof(instruction));
	return pi_is_call(instruction);
}

bool pi_is_thread_exit(const uint8_t code[PI_THREAD_EXIT_SIZE])
{
	/* mov x8, SYS_exit; svc 0 */
	return memcmp(code, (const uint32_t[]){ 0xd2800ba8, 0xd4000001 }, PI_THREAD_EXIT_SIZE) == 0;
}

static uint32_t fetch_from_memory(void *memory, uint64_t address)
{
	return (uint32_t)pi_memory_number(memory, address, PI_INSTRUCTION);
}

bool pi_leave_interrupted(struct pi_memory *memory, const struct pi_stack *stack,
			  struct pi_regs *regs)
{
	struct pi_cfi_row row;

	if (!pi_infer_row(fetch_from_memory, memory, regs->r[PI_PC], false, &row))
		return false;
	regs->r[PI_SP] = regs->r[row.cfa_register] + (uint64_t)row.cfa_offset;
	regs->r[PI_PC] = regs->r[PI_LR];
	regs->known &= PI_CALLEE_SAVED | UINT64_C(1) << PI_SP | UINT64_C(1) << PI_PC;
	for (int i = 0; i < PI_REGS; i++) {
		const struct pi_cfi_column *column = &row.columns[i];
		if (column->how == PI_CFI_UNDEFINED)
			regs->known &= ~(UINT64_C(1) << i);
		else if (column->how == PI_CFI_AT_OFFSET &&
			 !pi_stack_word(stack, regs->r[PI_SP] + (uint64_t)column->number,
					&regs->r[i]))
			return false;
	}
	regs->r[PI_PC] = pi_plain_return_address(regs->r[PI_PC]);
	return true;
}

/* Generated code keeps a frame record on this CPU, or leaves the link register alone. */
bool pi_leave_saver(struct pi_memory *memory PI_UNUSED, uint64_t entry PI_UNUSED,
		    const struct pi_stack *stack PI_UNUSED, struct pi_regs *regs PI_UNUSED)
{
	return false;
}

uint64_t pi_room_for_locals(const uint8_t code[PI_PROLOGUE_SIZE] PI_UNUSED)
{
	return 0;
}

/* `mov x8, N; svc 0` for clone or clone3, and at most the test of the result after it. */
bool pi_is_new_thread(const uint8_t before[PI_CLONE_CALL_SIZE], const struct pi_regs *regs)
{
	static const uint32_t calls[][2] = { { 0xd2801b88, 0xd4000001 },
					     { 0xd2803668, 0xd4000001 } };

	for (size_t i = 0; i < PI_COUNT(calls); i++)
		if (memmem(before, PI_CLONE_CALL_SIZE, calls[i], sizeof(calls[i])))
			return (regs->known & 1) && regs->r[0] == 0;
	return false;
}
