#include "unwind/calls.h"

#include "base/util.h"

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

/* The guess is right if the function has not moved the stack pointer. */
bool pi_leave_interrupted(struct pi_memory *memory PI_UNUSED, const struct pi_stack *stack,
			  struct pi_regs *regs)
{
	regs->r[PI_SP] += 8;
	return pi_stack_word(stack, regs->r[PI_SP] - 8, &regs->r[PI_PC]);
}

/* The guess is right if the code moves the stack pointer only at its entry, by pushes and one
 * subtraction. */
bool pi_leave_saver(struct pi_memory *memory, uint64_t entry, const struct pi_stack *stack,
		    struct pi_regs *regs)
{
	static const uint8_t numbers[16] = { PI_RAX, PI_RCX, PI_RDX, PI_RBX, PI_SP,  PI_FP,
					     PI_RSI, PI_RDI, PI_R8,  PI_R9,  PI_R10, PI_R11,
					     PI_R12, PI_R13, PI_R14, PI_R15 };
	uint8_t code[48], saved[16], *at = code;
	uint32_t locals = 0;
	size_t count = 0;

	if (!pi_memory_read_code(memory, entry, code, sizeof(code)))
		return false;
	at += memcmp(code, "\xf3\x0f\x1e\xfa", 4) == 0 ? 4 : 0; /* endbr64 */
	for (bool high; count < sizeof(saved) && (high = *at == 0x41, at[high] >> 3 == 0x50 >> 3);
	     at += 1 + high)
		saved[count++] = numbers[high << 3 | (at[high] & 7)];
	if (at[0] == 0x48 && (at[1] == 0x81 || at[1] == 0x83) && at[2] == 0xec)
		memcpy(&locals, at + 3, at[1] == 0x81 ? 4 : 1);
	/* Python's trampolines for perf only align the stack and call: sub rsp, 8; call rcx. */
	static const uint8_t trampoline[] = { 0x48, 0x83, 0xec, 8, 0xff, 0xd1 };
	bool is_trampoline = count == 0 && memcmp(at, trampoline, sizeof(trampoline)) == 0 &&
			     regs->r[PI_PC] <= entry + (uint64_t)(at - code) + sizeof(trampoline);
	if ((count < 2 && !is_trampoline) || regs->r[PI_PC] <= entry + (uint64_t)(at - code))
		return false;

	uint64_t sp = regs->r[PI_SP] + locals;
	for (; count-- > 0; sp += 8) {
		if (!pi_stack_word(stack, sp, &regs->r[saved[count]]))
			return false;
		regs->known |= UINT64_C(1) << saved[count];
	}
	regs->r[PI_SP] = sp + 8;
	return pi_stack_word(stack, sp, &regs->r[PI_PC]);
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

/* `mov eax, N; syscall` for clone or clone3, and at most the test of the result after it. */
bool pi_is_new_thread(const uint8_t before[PI_CLONE_CALL_SIZE], const struct pi_regs *regs)
{
	static const uint8_t calls[][7] = { { 0xb8, 0x38, 0, 0, 0, 0x0f, 0x05 },
					    { 0xb8, 0xb3, 1, 0, 0, 0x0f, 0x05 } };

	for (size_t i = 0; i < PI_COUNT(calls); i++)
		if (memmem(before, PI_CLONE_CALL_SIZE, calls[i], sizeof(calls[i])))
			return (regs->known >> PI_RAX & 1) && regs->r[PI_RAX] == 0;
	return false;
}
