#include "unwind/dwarf/expression.h"

/* Real expressions take about ten steps and hold three values. */
#define MAX_STEPS 256
#define MAX_VALUES 32

/* DW_OP_addr is missing: it needs the load address, and points outside the stack. */
enum {
	OP_DEREF = 0x06,
	OP_CONST1U = 0x08,
	OP_CONST8S = 0x0f,
	OP_CONSTU,
	OP_CONSTS,
	OP_DUP,
	OP_DROP,
	OP_OVER,
	OP_PICK,
	OP_SWAP,
	OP_ROT,
	OP_ABS = 0x19,
	OP_AND,
	OP_DIV,
	OP_MINUS,
	OP_MOD,
	OP_MUL,
	OP_NEG,
	OP_NOT,
	OP_OR,
	OP_PLUS,
	OP_PLUS_UCONST,
	OP_SHL,
	OP_SHR,
	OP_SHRA,
	OP_XOR,
	OP_BRA,
	OP_EQ,
	OP_GE,
	OP_GT,
	OP_LE,
	OP_LT,
	OP_NE,
	OP_SKIP,
	OP_LIT0,
	OP_LIT31 = 0x4f,
	OP_REG0,
	OP_REG31 = 0x6f,
	OP_BREG0,
	OP_BREG31 = 0x8f,
	OP_REGX,
	OP_BREGX = 0x92,
	OP_DEREF_SIZE = 0x94,
	OP_NOP = 0x96,
};

/* Any error fails `code`, which ends the run. */
struct machine {
	struct pi_cursor whole, code;
	const struct pi_stack *stack;
	const struct pi_regs *regs;
	uint64_t values[MAX_VALUES];
	size_t count;
	bool left_the_stack;
};

static uint64_t fail(struct machine *machine)
{
	pi_cursor_fail(&machine->code);
	return 0;
}

static void push(struct machine *machine, uint64_t value)
{
	if (machine->count < MAX_VALUES)
		machine->values[machine->count++] = value;
	else
		fail(machine);
}

static uint64_t pop(struct machine *machine)
{
	return machine->count > 0 ? machine->values[--machine->count] : fail(machine);
}

static uint64_t peek(struct machine *machine, size_t depth)
{
	return depth < machine->count ? machine->values[machine->count - 1 - depth] : fail(machine);
}

/* Moves the top value below the next `depth`. */
static void sink(struct machine *machine, size_t depth)
{
	if (depth >= machine->count) {
		fail(machine);
		return;
	}

	uint64_t *place = &machine->values[machine->count - 1 - depth];
	uint64_t top = place[depth];
	memmove(place + 1, place, depth * sizeof(*place));
	*place = top;
}

static uint64_t register_value(struct machine *machine, uint64_t number)
{
	if (number >= PI_REGS || !(machine->regs->known >> number & 1))
		return fail(machine);
	return machine->regs->r[number];
}

static uint64_t register_plus_operand(struct machine *machine, uint64_t number)
{
	uint64_t offset = (uint64_t)pi_cursor_signed_varint(&machine->code);

	return register_value(machine, number) + offset;
}

static uint64_t load(struct machine *machine, size_t size)
{
	uint64_t address = pop(machine);
	uint64_t word;

	if (machine->code.failed || size == 0 || size > sizeof(word))
		return fail(machine);
	if (!pi_stack_word(machine->stack, address, &word)) {
		machine->left_the_stack = true;
		return fail(machine);
	}
	return word & (UINT64_MAX >> (64 - 8 * size));
}

static void jump_if(struct machine *machine, bool taken)
{
	uint64_t distance = (uint64_t)pi_cursor_signed(&machine->code, 2);
	uint64_t target = machine->whole.left - machine->code.left + distance;

	if (taken && !machine->code.failed) {
		machine->code = machine->whole;
		pi_cursor_take(&machine->code, target);
	}
}

/* The opcodes come in pairs, unsigned and signed, for 1, 2, 4 and 8 bytes. */
static uint64_t read_constant(struct pi_cursor *code, uint8_t opcode)
{
	size_t size = (size_t)1 << (opcode - OP_CONST1U) / 2;

	return opcode & 1 ? (uint64_t)pi_cursor_signed(code, size) : pi_cursor_fixed(code, size);
}

static uint64_t divide(struct machine *machine, int64_t a, int64_t b)
{
	if (b == 0)
		return fail(machine);
	/* INT64_MIN / -1 would trap. */
	return b == -1 ? -(uint64_t)a : (uint64_t)(a / b);
}

static uint64_t combine(struct machine *machine, uint8_t opcode)
{
	uint64_t b = pop(machine);
	uint64_t a = pop(machine);

	switch (opcode) {
	case OP_AND:
		return a & b;
	case OP_OR:
		return a | b;
	case OP_XOR:
		return a ^ b;
	case OP_PLUS:
		return a + b;
	case OP_MINUS:
		return a - b;
	case OP_MUL:
		return a * b;
	case OP_DIV:
		return divide(machine, (int64_t)a, (int64_t)b);
	case OP_MOD:
		return b ? a % b : fail(machine);
	case OP_SHL:
		return b < 64 ? a << b : 0;
	case OP_SHR:
		return b < 64 ? a >> b : 0;
	case OP_SHRA:
		return (uint64_t)((int64_t)a >> (b < 64 ? b : 63));
	case OP_EQ:
		return a == b;
	case OP_NE:
		return a != b;
	case OP_GE:
		return (int64_t)a >= (int64_t)b;
	case OP_GT:
		return (int64_t)a > (int64_t)b;
	case OP_LE:
		return (int64_t)a <= (int64_t)b;
	case OP_LT:
		return (int64_t)a < (int64_t)b;
	default:
		return fail(machine);
	}
}

/* For the operations that push one value. */
static uint64_t compute(struct machine *machine, uint8_t opcode)
{
	struct pi_cursor *code = &machine->code;
	uint64_t value;

	switch (opcode) {
	case OP_LIT0 ... OP_LIT31:
		return opcode - OP_LIT0;
	case OP_CONST1U ... OP_CONST8S:
		return read_constant(code, opcode);
	case OP_CONSTU:
		return pi_cursor_varint(code);
	case OP_CONSTS:
		return (uint64_t)pi_cursor_signed_varint(code);
	case OP_REG0 ... OP_REG31:
		return register_value(machine, opcode - OP_REG0);
	case OP_REGX:
		return register_value(machine, pi_cursor_varint(code));
	case OP_BREG0 ... OP_BREG31:
		return register_plus_operand(machine, opcode - OP_BREG0);
	case OP_BREGX:
		return register_plus_operand(machine, pi_cursor_varint(code));
	case OP_DUP:
		return peek(machine, 0);
	case OP_OVER:
		return peek(machine, 1);
	case OP_PICK:
		return peek(machine, pi_cursor_u8(code));
	case OP_DEREF:
		return load(machine, sizeof(uint64_t));
	case OP_DEREF_SIZE:
		return load(machine, pi_cursor_u8(code));
	case OP_ABS:
		value = pop(machine);
		return (int64_t)value < 0 ? -value : value;
	case OP_NEG:
		return -pop(machine);
	case OP_NOT:
		return ~pop(machine);
	case OP_PLUS_UCONST:
		value = pop(machine);
		return value + pi_cursor_varint(code);
	default:
		return combine(machine, opcode);
	}
}

static void run_one(struct machine *machine)
{
	uint8_t opcode = pi_cursor_u8(&machine->code);

	switch (opcode) {
	case OP_NOP:
		break;
	case OP_DROP:
		pop(machine);
		break;
	case OP_SWAP:
		sink(machine, 1);
		break;
	case OP_ROT:
		sink(machine, 2);
		break;
	case OP_SKIP:
		jump_if(machine, true);
		break;
	case OP_BRA:
		jump_if(machine, pop(machine) != 0);
		break;
	default:
		push(machine, compute(machine, opcode));
	}
}

enum pi_step pi_expression_evaluate(struct pi_cursor code, const uint64_t *first,
				    const struct pi_stack *stack, const struct pi_regs *regs,
				    uint64_t *result)
{
	struct machine machine = { .whole = code, .code = code, .stack = stack, .regs = regs };

	if (first)
		push(&machine, *first);
	for (int step = 0; step < MAX_STEPS && machine.code.left > 0; step++)
		run_one(&machine);
	*result = pop(&machine);
	if (machine.left_the_stack)
		return PI_STEP_NO_STACK;
	return machine.code.failed || machine.code.left > 0 ? PI_STEP_FAILED : PI_STEP_OK;
}
