/* Classic BPF only jumps forward. So one pass in order meets each instruction after all the paths
 * that lead to it, and knows a value there if they all agree on it. */
#include "sys/seccomp_filter.h"

#include <linux/audit.h>
#include <linux/seccomp.h>
#include <stdint.h>

#include "base/machine.h"

#define THIS_ARCH (PI_MACHINE | __AUDIT_ARCH_64BIT | __AUDIT_ARCH_LE)
#define MAX_WAITING 12

/* After the words of scratch memory. */
enum {
	CELL_A = BPF_MEMWORDS,
	CELL_X,
	CELLS
};

struct state {
	uint32_t cells[CELLS];
	uint32_t known;
};

struct value {
	uint32_t number;
	bool known;
};

struct pass {
	size_t length;
	uint32_t syscall_number;
	struct state now;
	bool falls_through;
	/* Jumps not yet arrived at. Those that find no room here arrive knowing nothing. */
	struct {
		uint32_t target;
		struct state state;
	} waiting[MAX_WAITING];
	size_t waiting_count;
	uint64_t reached_blindly[BPF_MAXINSNS / 64];
};

static const struct value unknown = { 0, false };

static struct value constant(uint32_t number)
{
	return (struct value){ number, true };
}

static struct value get(const struct state *state, uint32_t cell)
{
	return (struct value){ state->cells[cell], state->known >> cell & 1 };
}

static bool set(struct state *state, uint32_t cell, struct value value)
{
	state->cells[cell] = value.number;
	state->known = (state->known & ~(1U << cell)) | (uint32_t)value.known << cell;
	return true;
}

static void merge(struct state *into, const struct state *other)
{
	into->known &= other->known;
	for (uint32_t cell = 0; cell < CELLS; cell++)
		if (into->cells[cell] != other->cells[cell])
			into->known &= ~(1U << cell);
}

/* This and the other steps give false where the filter may do harm or is invalid. */
static bool jump(struct pass *pass, size_t from, uint32_t distance)
{
	size_t target = from + 1 + distance;

	if (target >= pass->length)
		return false;
	for (size_t i = 0; i < pass->waiting_count; i++) {
		if (pass->waiting[i].target == target) {
			merge(&pass->waiting[i].state, &pass->now);
			return true;
		}
	}
	if (pass->waiting_count < MAX_WAITING) {
		pass->waiting[pass->waiting_count].target = (uint32_t)target;
		pass->waiting[pass->waiting_count++].state = pass->now;
	} else {
		pass->reached_blindly[target / 64] |= UINT64_C(1) << target % 64;
	}
	return true;
}

/* Gathers the paths that lead to an instruction. False if there are none. */
static bool arrive(struct pass *pass, size_t at)
{
	bool reached = pass->falls_through;

	for (size_t i = 0; i < pass->waiting_count; i++) {
		if (pass->waiting[i].target != at)
			continue;
		if (reached)
			merge(&pass->now, &pass->waiting[i].state);
		else
			pass->now = pass->waiting[i].state;
		pass->waiting[i] = pass->waiting[--pass->waiting_count];
		reached = true;
		break;
	}
	if (pass->reached_blindly[at / 64] >> at % 64 & 1) {
		pass->now.known = 0;
		reached = true;
	}
	return reached;
}

static bool load(struct pass *pass, uint32_t cell, struct sock_filter instruction)
{
	struct state *now = &pass->now;

	switch (BPF_MODE(instruction.code)) {
	case BPF_IMM:
		return set(now, cell, constant(instruction.k));
	case BPF_LEN:
		return set(now, cell, constant(sizeof(struct seccomp_data)));
	case BPF_MEM:
		return instruction.k < BPF_MEMWORDS && set(now, cell, get(now, instruction.k));
	case BPF_ABS:
		if (instruction.k == offsetof(struct seccomp_data, nr))
			return set(now, cell, constant(pass->syscall_number));
		if (instruction.k == offsetof(struct seccomp_data, arch))
			return set(now, cell, constant(THIS_ARCH));
		return instruction.k < sizeof(struct seccomp_data) && set(now, cell, unknown);
	default:
		return false;
	}
}

static struct value operand(const struct state *state, struct sock_filter instruction)
{
	return BPF_SRC(instruction.code) == BPF_X ? get(state, CELL_X) : constant(instruction.k);
}

static bool calculate(struct state *state, struct sock_filter instruction)
{
	struct value a = get(state, CELL_A);
	struct value b = operand(state, instruction);

	switch (BPF_OP(instruction.code)) {
	case BPF_ADD:
		a.number += b.number;
		break;
	case BPF_SUB:
		a.number -= b.number;
		break;
	case BPF_MUL:
		a.number *= b.number;
		break;
	case BPF_DIV:
		/* Division by zero ends the filter with verdict 0, which kills. */
		if (!b.known || b.number == 0)
			return false;
		a.number /= b.number;
		break;
	case BPF_AND:
		a.number &= b.number;
		break;
	case BPF_OR:
		a.number |= b.number;
		break;
	case BPF_XOR:
		a.number ^= b.number;
		break;
	case BPF_LSH:
		a.number <<= b.number % 32;
		a.known &= b.number < 32;
		break;
	case BPF_RSH:
		a.number >>= b.number % 32;
		a.known &= b.number < 32;
		break;
	case BPF_NEG:
		a.number = -a.number;
		break;
	default:
		return false;
	}
	a.known &= b.known;
	return set(state, CELL_A, a);
}

static bool branch(struct pass *pass, size_t at, struct sock_filter instruction)
{
	struct value a = get(&pass->now, CELL_A);
	struct value b = operand(&pass->now, instruction);
	bool taken;

	switch (BPF_OP(instruction.code)) {
	case BPF_JA:
		return jump(pass, at, instruction.k);
	case BPF_JEQ:
		taken = a.number == b.number;
		break;
	case BPF_JGT:
		taken = a.number > b.number;
		break;
	case BPF_JGE:
		taken = a.number >= b.number;
		break;
	case BPF_JSET:
		taken = (a.number & b.number) != 0;
		break;
	default:
		return false;
	}
	if (a.known && b.known)
		return jump(pass, at, taken ? instruction.jt : instruction.jf);
	return jump(pass, at, instruction.jt) && jump(pass, at, instruction.jf);
}

static bool is_harmless_verdict(struct value verdict)
{
	uint32_t action = verdict.number & SECCOMP_RET_ACTION_FULL;

	return verdict.known && (action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG ||
				 action == SECCOMP_RET_ERRNO);
}

static bool run_one(struct pass *pass, size_t at, struct sock_filter instruction)
{
	struct state *now = &pass->now;
	unsigned class = BPF_CLASS(instruction.code);

	pass->falls_through = class != BPF_JMP && class != BPF_RET;
	switch (class) {
	case BPF_LD:
		return load(pass, CELL_A, instruction);
	case BPF_LDX:
		return load(pass, CELL_X, instruction);
	case BPF_ST:
		return instruction.k < BPF_MEMWORDS && set(now, instruction.k, get(now, CELL_A));
	case BPF_STX:
		return instruction.k < BPF_MEMWORDS && set(now, instruction.k, get(now, CELL_X));
	case BPF_ALU:
		return calculate(now, instruction);
	case BPF_JMP:
		return branch(pass, at, instruction);
	case BPF_RET:
		return is_harmless_verdict(BPF_RVAL(instruction.code) == BPF_A
						   ? get(now, CELL_A)
						   : constant(instruction.k));
	default:
		if (BPF_MISCOP(instruction.code) == BPF_TAX)
			return set(now, CELL_X, get(now, CELL_A));
		return set(now, CELL_A, get(now, CELL_X));
	}
}

bool pi_seccomp_is_harmless(const struct sock_filter *program, size_t length, long syscall_number)
{
	struct pass pass = {
		.length = length,
		.syscall_number = (uint32_t)syscall_number,
		.now.known = 1U << CELL_A | 1U << CELL_X,
		.falls_through = true,
	};

	if (length > BPF_MAXINSNS)
		return false;
	for (size_t at = 0; at < length; at++)
		if (arrive(&pass, at) && !run_one(&pass, at, program[at]))
			return false;
	return !pass.falls_through;
}
