#include "unwind/dwarf/cfi_row.h"

/* Compilers remember one row at a time. */
#define MAX_REMEMBERED 8

enum {
	CFA_NOP = 0x00,
	CFA_SET_LOC,
	CFA_ADVANCE_LOC1,
	CFA_ADVANCE_LOC2,
	CFA_ADVANCE_LOC4,
	CFA_OFFSET_EXTENDED,
	CFA_RESTORE_EXTENDED,
	CFA_UNDEFINED,
	CFA_SAME_VALUE,
	CFA_REGISTER,
	CFA_REMEMBER_STATE,
	CFA_RESTORE_STATE,
	CFA_DEF_CFA,
	CFA_DEF_CFA_REGISTER,
	CFA_DEF_CFA_OFFSET,
	CFA_DEF_CFA_EXPRESSION,
	CFA_EXPRESSION,
	CFA_OFFSET_EXTENDED_SF,
	CFA_DEF_CFA_SF,
	CFA_DEF_CFA_OFFSET_SF,
	CFA_VAL_OFFSET,
	CFA_VAL_OFFSET_SF,
	CFA_VAL_EXPRESSION,
	CFA_NEGATE_RA_STATE_WITH_PC = 0x2c,
	CFA_NEGATE_RA_STATE,
	CFA_GNU_ARGS_SIZE,
	CFA_GNU_NEGATIVE_OFFSET_EXTENDED,
	/* These three carry an operand in their low bits. */
	CFA_ADVANCE_LOC = 0x40,
	CFA_OFFSET = 0x80,
	CFA_RESTORE = 0xc0,
	CFA_OPERAND_MASK = 0x3f,
};

struct machine {
	const struct pi_fde *fde;
	struct pi_cursor code;
	uint64_t location;
	struct pi_cfi_row *row;
	const struct pi_cfi_row *initial; /* NULL while the CIE's instructions make it */
	struct pi_cfi_row *remembered;
	size_t depth;
};

static int32_t narrow(struct machine *machine, uint64_t number)
{
	if ((int64_t)number != (int32_t)number)
		pi_cursor_fail(&machine->code);
	return (int32_t)number;
}

static int32_t read_plain(struct machine *machine)
{
	return narrow(machine, pi_cursor_varint(&machine->code));
}

static int32_t scale(struct machine *machine, uint64_t factored)
{
	return narrow(machine, factored * (uint64_t)machine->fde->cie.data_factor);
}

static int32_t read_factored(struct machine *machine)
{
	return scale(machine, pi_cursor_varint(&machine->code));
}

static int32_t read_signed_factored(struct machine *machine)
{
	return scale(machine, (uint64_t)pi_cursor_signed_varint(&machine->code));
}

static struct pi_cfi_column column(enum pi_cfi_how how, int32_t number)
{
	return (struct pi_cfi_column){ .how = how, .number = number };
}

static struct pi_cfi_column read_expression(struct machine *machine, enum pi_cfi_how how)
{
	int32_t size = read_plain(machine);

	return (struct pi_cfi_column){ how, size, pi_cursor_take(&machine->code, (uint64_t)size) };
}

static struct pi_cfi_column initial_column(const struct machine *machine, uint64_t number)
{
	if (!machine->initial || number >= PI_REGS)
		return column(PI_CFI_UNSTATED, 0);
	return machine->initial->columns[number];
}

/* Vector registers and the like are of no use for unwinding. */
static void set_column(struct machine *machine, uint64_t number, struct pi_cfi_column value)
{
	if (number < PI_REGS)
		machine->row->columns[number] = value;
}

/* The rest of an instruction whose first operand is the register that it describes. */
static struct pi_cfi_column read_column(struct machine *machine, uint8_t opcode, uint64_t number)
{
	switch (opcode) {
	case CFA_UNDEFINED:
		return column(PI_CFI_UNDEFINED, 0);
	case CFA_SAME_VALUE:
		return column(PI_CFI_SAME, 0);
	case CFA_RESTORE_EXTENDED:
		return initial_column(machine, number);
	case CFA_REGISTER:
		return column(PI_CFI_IN_REGISTER, read_plain(machine));
	case CFA_OFFSET_EXTENDED:
		return column(PI_CFI_AT_OFFSET, read_factored(machine));
	case CFA_OFFSET_EXTENDED_SF:
		return column(PI_CFI_AT_OFFSET, read_signed_factored(machine));
	case CFA_GNU_NEGATIVE_OFFSET_EXTENDED:
		return column(PI_CFI_AT_OFFSET, scale(machine, -pi_cursor_varint(&machine->code)));
	case CFA_VAL_OFFSET:
		return column(PI_CFI_IS_OFFSET, read_factored(machine));
	case CFA_VAL_OFFSET_SF:
		return column(PI_CFI_IS_OFFSET, read_signed_factored(machine));
	case CFA_EXPRESSION:
		return read_expression(machine, PI_CFI_AT_EXPRESSION);
	case CFA_VAL_EXPRESSION:
		return read_expression(machine, PI_CFI_IS_EXPRESSION);
	default:
		pi_cursor_fail(&machine->code);
		return column(PI_CFI_UNSTATED, 0);
	}
}

static void advance(struct machine *machine, uint64_t factored)
{
	machine->location += factored * machine->fde->cie.code_factor;
}

static void read_cfa_register(struct machine *machine)
{
	machine->row->cfa_register = pi_cursor_varint(&machine->code);
	machine->row->cfa_expression.how = PI_CFI_UNSTATED;
}

static void remember(struct machine *machine)
{
	if (machine->depth == MAX_REMEMBERED)
		pi_cursor_fail(&machine->code);
	else
		machine->remembered[machine->depth++] = *machine->row;
}

static void recall(struct machine *machine)
{
	if (machine->depth == 0)
		pi_cursor_fail(&machine->code);
	else
		*machine->row = machine->remembered[--machine->depth];
}

static void run_extended(struct machine *machine, uint8_t opcode)
{
	struct pi_cursor *code = &machine->code;
	struct pi_cfi_row *row = machine->row;

	switch (opcode) {
	case CFA_NOP:
	/* Every return address is stripped, so whether it is signed does not matter. */
	case CFA_NEGATE_RA_STATE:
	case CFA_NEGATE_RA_STATE_WITH_PC:
		break;
	case CFA_GNU_ARGS_SIZE:
		pi_cursor_varint(code);
		break;
	case CFA_SET_LOC:
		machine->location = pi_read_encoded(code, machine->fde->cie.pointer_encoding,
						    machine->fde->end_address);
		break;
	case CFA_ADVANCE_LOC1:
		advance(machine, pi_cursor_fixed(code, 1));
		break;
	case CFA_ADVANCE_LOC2:
		advance(machine, pi_cursor_fixed(code, 2));
		break;
	case CFA_ADVANCE_LOC4:
		advance(machine, pi_cursor_fixed(code, 4));
		break;
	case CFA_REMEMBER_STATE:
		remember(machine);
		break;
	case CFA_RESTORE_STATE:
		recall(machine);
		break;
	case CFA_DEF_CFA:
		read_cfa_register(machine);
		row->cfa_offset = read_plain(machine);
		break;
	case CFA_DEF_CFA_SF:
		read_cfa_register(machine);
		row->cfa_offset = read_signed_factored(machine);
		break;
	case CFA_DEF_CFA_REGISTER:
		read_cfa_register(machine);
		break;
	case CFA_DEF_CFA_OFFSET:
		row->cfa_offset = read_plain(machine);
		break;
	case CFA_DEF_CFA_OFFSET_SF:
		row->cfa_offset = read_signed_factored(machine);
		break;
	case CFA_DEF_CFA_EXPRESSION:
		row->cfa_expression = read_expression(machine, PI_CFI_IS_EXPRESSION);
		break;
	default: {
		uint64_t number = pi_cursor_varint(code);
		set_column(machine, number, read_column(machine, opcode, number));
	}
	}
}

/* Flattened, because a long function has hundreds of instructions and most take a few cycles. */
__attribute__((flatten)) static bool run(struct machine *machine, struct pi_cursor instructions,
					 uint64_t address)
{
	machine->code = instructions;
	while (machine->code.left > 0 && machine->location <= address) {
		uint8_t opcode = pi_cursor_u8(&machine->code);
		uint8_t operand = opcode & CFA_OPERAND_MASK;
		switch (opcode - operand) {
		case CFA_ADVANCE_LOC:
			advance(machine, operand);
			break;
		case CFA_OFFSET:
			set_column(machine, operand,
				   column(PI_CFI_AT_OFFSET, read_factored(machine)));
			break;
		case CFA_RESTORE:
			set_column(machine, operand, initial_column(machine, operand));
			break;
		default:
			run_extended(machine, opcode);
		}
	}
	return !machine->code.failed;
}

bool pi_cfi_row_at(const struct pi_fde *fde, uint64_t address, struct pi_cfi_row *row)
{
	struct pi_cfi_row remembered[MAX_REMEMBERED];
	struct machine machine = {
		.fde = fde, .location = fde->start, .row = row, .remembered = remembered
	};

	*row = (struct pi_cfi_row){ .cfa_register = PI_REGS };
	if (!run(&machine, fde->cie.instructions, address))
		return false;

	struct pi_cfi_row initial = *row;
	machine.initial = &initial;
	return run(&machine, fde->instructions, address);
}
