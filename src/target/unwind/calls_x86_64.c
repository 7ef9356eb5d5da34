#include "target/unwind/calls.h"

/* The length of `call r/m64` with this ModRM byte, and the SIB byte that may follow. */
static int indirect_call_length(uint8_t modrm, uint8_t sib)
{
	int mode = modrm >> 6, base = modrm & 7;

	if (mode == 3)
		return 2;
	int length = 2 + (base == 4);
	if (mode == 1)
		return length + 1;
	if (mode == 2 || base == 5 || (base == 4 && (sib & 7) == 5))
		return length + 4;
	return length;
}

bool pi_follows_call(const uint8_t *code)
{
	if (code[-5] == 0xe8)
		return true;
	for (int length = 2; length < PI_LONGEST_CALL; length++) {
		const uint8_t *start = code - length;
		if (start[0] == 0xff && (start[1] >> 3 & 7) == 2 &&
		    indirect_call_length(start[1], length > 2 ? start[2] : 0) == length)
			return true;
	}
	return false;
}

bool pi_is_thread_exit(const uint8_t code[PI_THREAD_EXIT_SIZE])
{
	/* mov %eax, %edi; xor %eax, %eax; mov $SYS_exit, %al; syscall */
	return memcmp(code, "\x89\xc7\x31\xc0\xb0\x3c\x0f\x05", PI_THREAD_EXIT_SIZE) == 0;
}

/* Right if it has not moved the stack pointer. */
bool pi_leave_interrupted(struct pi_memory *memory __attribute__((unused)),
			  const struct pi_stack *stack, struct pi_regs *regs)
{
	regs->r[PI_SP] += 8;
	return pi_stack_word(stack, regs->r[PI_SP] - 8, &regs->r[PI_PC]);
}

uint64_t pi_room_for_locals(const uint8_t code[PI_PROLOGUE_SIZE])
{
	uint64_t room = 0;

	/* `sub rsp, N`. Against stack clashes, a large frame is made a page at a time. */
	for (const uint8_t *at = code; at + 7 <= code + PI_PROLOGUE_SIZE; at++) {
		int32_t size = at[3] < 0x80 ? at[3] : 0;
		if (at[0] != 0x48 || (at[1] != 0x81 && at[1] != 0x83) || at[2] != 0xec)
			continue;
		if (at[1] == 0x81)
			memcpy(&size, at + 3, sizeof(size));
		room += size > 0 ? (uint64_t)size : 0;
		if (size != 4096)
			break;
	}
	return room;
}
