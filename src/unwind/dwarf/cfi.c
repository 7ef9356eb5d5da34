/* Packs a row of call frame information into a rule, and applies rules. */
#include "unwind/dwarf/cfi.h"

#include "unwind/dwarf/cfi_cpu.h"
#include "unwind/dwarf/expression.h"

#define BIT(number) (UINT64_C(1) << (number))

enum shape {
	SHAPE_USUAL, /* the CFA is a register + offset, and all that is saved lies just below it */
	SHAPE_GENERAL,
	SHAPE_FIRST_FRAME,
};

struct place {
	uint8_t target; /* the caller's register that it gives */
	uint8_t how;	/* enum pi_cfi_how */
	uint16_t size;	/* of an expression */
	int32_t number; /* for an expression, its distance from the start of the rule */
};

struct pi_cfi_rule {
	uint64_t kept;	  /* the registers that the caller has too, unless they are in `saved` */
	struct place cfa; /* an expression, or the register `target` + `number` */
	struct place pc;
	uint32_t depth; /* in the usual shape: how far below the CFA the lowest slot is */
	uint8_t shape;
	uint8_t saved_count;
	struct place saved[]; /* the bytes of expressions follow */
};

static bool is_expression(unsigned how)
{
	return how == PI_CFI_AT_EXPRESSION || how == PI_CFI_IS_EXPRESSION;
}

static bool needs_place(const struct pi_cfi_column *column)
{
	return column->how != PI_CFI_UNSTATED && column->how != PI_CFI_UNDEFINED &&
	       column->how != PI_CFI_SAME;
}

static size_t expression_size(const struct pi_cfi_column *column)
{
	return is_expression(column->how) ? (size_t)column->number : 0;
}

/* Where the return address is in a link register, derives the column of the pc from it. */
static bool fill_pc_column(const struct pi_cie *cie, struct pi_cfi_row *row)
{
	struct pi_cfi_column *pc = &row->columns[PI_PC];

	if (cie->return_column >= PI_REGS)
		return false;
	if (cie->return_column != PI_PC && pc->how == PI_CFI_UNSTATED) {
		struct pi_cfi_column *link = &row->columns[cie->return_column];
		*pc = *link;
		if (link->how == PI_CFI_UNSTATED || link->how == PI_CFI_SAME)
			*pc = (struct pi_cfi_column){ .how = PI_CFI_IN_REGISTER,
						      .number = (int32_t)cie->return_column };
		/* The call overwrote the caller's own value. */
		link->how = PI_CFI_UNDEFINED;
	}
	return needs_place(pc) || pc->how == PI_CFI_UNDEFINED;
}

/* Copies an expression to the rule's byte `*used`, and moves that on. */
static struct place make_place(struct pi_cfi_rule *rule, size_t *used, unsigned target,
			       const struct pi_cfi_column *column)
{
	struct place place = { (uint8_t)target, (uint8_t)column->how, 0, column->number };

	if (column->how == PI_CFI_AT_OFFSET && column->number <= -(int32_t)sizeof(uint64_t) &&
	    target != PI_SP)
		rule->depth = PI_MAX(rule->depth, -(uint32_t)column->number);
	else
		rule->shape = SHAPE_GENERAL;
	if (is_expression(column->how)) {
		place.size = (uint16_t)column->number;
		place.number = (int32_t)*used;
		memcpy((uint8_t *)rule + *used, column->expression, place.size);
		*used += place.size;
	}
	return place;
}

static const struct pi_cfi_rule *pack(const struct pi_cfi_row *row, struct pi_arena *arena)
{
	static const struct pi_cfi_rule first_frame = { .shape = SHAPE_FIRST_FRAME };
	bool cfa_is_expression = is_expression(row->cfa_expression.how);
	size_t used = sizeof(struct pi_cfi_rule);
	size_t expression_bytes = expression_size(&row->cfa_expression);

	if (row->columns[PI_PC].how == PI_CFI_UNDEFINED)
		return &first_frame;
	for (unsigned i = 0; i < PI_REGS; i++) {
		if (i != PI_PC && needs_place(&row->columns[i]))
			used += sizeof(struct place);
		expression_bytes += expression_size(&row->columns[i]);
	}
	if (expression_bytes > UINT16_MAX || (!cfa_is_expression && row->cfa_register >= PI_REGS))
		return NULL;

	struct pi_cfi_rule *rule = pi_arena_alloc(arena, used + expression_bytes);
	if (!rule)
		return NULL;
	*rule = (struct pi_cfi_rule){
		.kept = PI_CALLEE_SAVED,
		.cfa = { .target = (uint8_t)row->cfa_register, .number = row->cfa_offset },
		.shape = SHAPE_USUAL,
	};
	if (cfa_is_expression)
		rule->cfa = make_place(rule, &used, PI_SP, &row->cfa_expression);
	rule->pc = make_place(rule, &used, PI_PC, &row->columns[PI_PC]);
	for (unsigned i = 0; i < PI_REGS; i++) {
		const struct pi_cfi_column *column = &row->columns[i];
		if (column->how == PI_CFI_UNDEFINED)
			rule->kept &= ~BIT(i);
		else if (column->how == PI_CFI_SAME)
			rule->kept |= BIT(i);
		else if (i != PI_PC && needs_place(column))
			rule->saved[rule->saved_count++] = make_place(rule, &used, i, column);
	}
	return rule;
}

const struct pi_cfi_rule *pi_cfi_find(struct pi_elf *elf, uint64_t address, struct pi_arena *arena,
				      struct pi_cfi_range *range)
{
	struct pi_cfi_row row;
	struct pi_fde fde;

	if (!pi_elf_fde_at(elf, address, &fde) || !pi_cfi_row_at(&fde, address, &row) ||
	    !fill_pc_column(&fde.cie, &row))
		return pi_cfi_row_by_code(elf, address, &row, range) ? pack(&row, arena) : NULL;
	*range = (struct pi_cfi_range){ fde.start, fde.end, fde.cie.signal_frame };
	if (range->signal_frame)
		pi_cfi_mend_signal_row(elf, address, &row, range);
	return pack(&row, arena);
}

/* Compilers do not note the pops of an epilogue. So a slot just below the stack pointer that is
 * missing from the copy was popped, and its register holds the caller's value again. */
static bool was_popped(uint64_t slot, uint64_t sp)
{
	return slot < sp && sp - slot <= PI_REGS * sizeof(uint64_t);
}

/* The frame that is being left. */
struct callee {
	const struct pi_cfi_rule *rule;
	const struct pi_stack *stack;
	struct pi_regs regs;
	uint64_t cfa;
};

static enum pi_step read_register(const struct callee *callee, uint64_t number, uint64_t *value)
{
	if (number >= PI_REGS || !(callee->regs.known & BIT(number)))
		return PI_STEP_FAILED;
	*value = callee->regs.r[number];
	return PI_STEP_OK;
}

static enum pi_step evaluate(const struct callee *callee, struct place place, const uint64_t *first,
			     uint64_t *value)
{
	struct pi_cursor code = pi_cursor((const uint8_t *)callee->rule + place.number, place.size);

	return pi_expression_evaluate(code, first, callee->stack, &callee->regs, value);
}

/* With only a lower bound for the stack pointer, the frame pointer tells where the frame lies. */
static uint64_t cfa_by_frame_pointer(const struct callee *callee)
{
	const struct pi_cfi_rule *rule = callee->rule;
	uint64_t lowest = callee->regs.r[PI_SP] + (uint64_t)rule->cfa.number;

	for (size_t i = 0; i < rule->saved_count; i++)
		if (rule->saved[i].target == PI_FP && rule->saved[i].how == PI_CFI_AT_OFFSET)
			return PI_MAX(lowest,
				      callee->regs.r[PI_FP] - (uint64_t)rule->saved[i].number);
	return lowest;
}

static enum pi_step find_cfa(struct callee *callee)
{
	struct place place = callee->rule->cfa;

	if (is_expression(place.how))
		return evaluate(callee, place, NULL, &callee->cfa);
	if (!PI_FRAME_RECORD_IS_ON_TOP && place.target == PI_SP &&
	    (callee->regs.known & (BIT(PI_SP) | BIT(PI_FP))) == BIT(PI_FP)) {
		callee->cfa = cfa_by_frame_pointer(callee);
		return PI_STEP_OK;
	}

	enum pi_step result = read_register(callee, place.target, &callee->cfa);
	callee->cfa += (uint64_t)place.number;
	return result;
}

static enum pi_step recover(const struct callee *callee, struct place place, uint64_t *value)
{
	if (place.how == PI_CFI_IN_REGISTER)
		return read_register(callee, (uint64_t)place.number, value);

	*value = callee->cfa + (uint64_t)place.number;
	if (is_expression(place.how)) {
		enum pi_step result = evaluate(callee, place, &callee->cfa, value);
		if (result != PI_STEP_OK)
			return result;
	}
	if (place.how == PI_CFI_IS_OFFSET || place.how == PI_CFI_IS_EXPRESSION ||
	    pi_stack_word(callee->stack, *value, value))
		return PI_STEP_OK;
	if ((callee->rule->kept & BIT(place.target)) && was_popped(*value, callee->regs.r[PI_SP]))
		return read_register(callee, place.target, value);
	return PI_STEP_NO_STACK;
}

/* Not inlined, so that the usual step does not pay for this one's stack frame. */
__attribute__((noinline)) static enum pi_step
step_in_general(const struct pi_cfi_rule *rule, const struct pi_stack *stack, struct pi_regs *regs)
{
	struct callee callee = { .rule = rule, .stack = stack, .regs = *regs };
	enum pi_step result = find_cfa(&callee);
	uint64_t pc = 0;

	if (result == PI_STEP_OK)
		result = recover(&callee, rule->pc, &pc);
	if (result != PI_STEP_OK)
		return result;

	regs->r[PI_PC] = pi_plain_return_address(pc);
	regs->r[PI_SP] = callee.cfa;
	regs->known = (regs->known & rule->kept) | BIT(PI_PC) | BIT(PI_SP);
	for (size_t i = 0; i < rule->saved_count; i++) {
		struct place place = rule->saved[i];
		result = recover(&callee, place, &regs->r[place.target]);
		if (result == PI_STEP_OK)
			regs->known |= BIT(place.target);
		else if (place.target == PI_SP)
			return result;
		else
			regs->known &= ~BIT(place.target);
	}
	return PI_STEP_OK;
}

/* The usual rule on a frame that is wholly in the copy needs only one bounds check. */
static bool step_quickly(const struct pi_cfi_rule *rule, const struct pi_stack_piece *piece,
			 struct pi_regs *regs)
{
	uint64_t cfa = regs->r[rule->cfa.target] + (uint64_t)rule->cfa.number;
	uint64_t offset = cfa - piece->address;

	if (!(regs->known & BIT(rule->cfa.target)) || offset > piece->size || offset < rule->depth)
		return false;

	const uint8_t *frame = piece->bytes + offset;
	uint64_t known = (regs->known & rule->kept) | BIT(PI_PC) | BIT(PI_SP);
	uint64_t pc;
	for (size_t i = 0, count = rule->saved_count; i < count; i++) {
		struct place place = rule->saved[i];
		memcpy(&regs->r[place.target], frame + place.number, sizeof(uint64_t));
		known |= BIT(place.target);
	}
	memcpy(&pc, frame + rule->pc.number, sizeof(pc));
	regs->r[PI_PC] = pi_plain_return_address(pc);
	regs->r[PI_SP] = cfa;
	regs->known = known;
	return true;
}

enum pi_step pi_cfi_step(const struct pi_cfi_rule *rule, const struct pi_stack *stack,
			 struct pi_regs *regs)
{
	if (rule->shape == SHAPE_USUAL && step_quickly(rule, &stack->pieces[0], regs))
		return PI_STEP_OK;
	return rule->shape == SHAPE_FIRST_FRAME ? PI_STEP_END : step_in_general(rule, stack, regs);
}

bool pi_cfi_needs_fp(const struct pi_cfi_rule *rule)
{
	return rule->shape != SHAPE_FIRST_FRAME && rule->cfa.target == PI_FP;
}

uint32_t pi_cfi_saved_size(const struct pi_cfi_rule *rule)
{
	return rule->depth;
}

bool pi_cfi_shorten(const struct pi_cfi_rule *rule, struct pi_short_rule *out)
{
	int32_t offsets = rule->pc.number;

	if (rule->shape != SHAPE_USUAL || rule->saved_count > PI_SHORT_RULE_SAVED ||
	    rule->depth / 8 > UINT8_MAX)
		return false;
	*out = (struct pi_short_rule){
		.kept = (uint32_t)rule->kept,
		.cfa_offset = rule->cfa.number,
		.cfa_register = rule->cfa.target,
		.pc_slot = (uint8_t)(-rule->pc.number / 8),
		.depth = (uint8_t)(rule->depth / 8),
		.saved_count = rule->saved_count,
	};
	for (size_t i = 0; i < rule->saved_count; i++) {
		offsets |= rule->saved[i].number;
		out->saved[i].target = rule->saved[i].target;
		out->saved[i].slot = (uint8_t)(-rule->saved[i].number / 8);
	}
	return offsets % 8 == 0;
}
