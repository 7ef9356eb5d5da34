/* The instructions and expressions that compilers seldom emit, by their bytes in DWARF 5. */
#include "../scratch.h"
#include "unwind/dwarf/cfi_row.h"
#include "unwind/dwarf/expression.h"

#define BYTES(text) pi_cursor(text, sizeof(text) - 1)

static enum pi_step evaluate(struct pi_cursor code, uint64_t *result)
{
	const uint64_t word = 0x1122334455667788;
	const uint64_t first = 100;
	struct pi_stack stack = { .pieces = { { 0x1000, sizeof(word), (const uint8_t *)&word } } };
	struct pi_regs regs = { .r = { 5, 0x1008 }, .known = 3 };

	return pi_expression_evaluate(code, &first, &stack, &regs, result);
}

static void expressions_compute(void **state)
{
	const struct {
		struct pi_cursor code;
		int64_t result;
	} cases[] = {
		{ BYTES("\x96"), 100 },				      /* nop */
		{ BYTES("\x08\xff"), 255 },			      /* const1u */
		{ BYTES("\x0b\xfe\xff"), -2 },			      /* const2s */
		{ BYTES("\x0c\0\0\0\x80"), 0x80000000 },	      /* const4u */
		{ BYTES("\x10\x80\x01"), 128 },			      /* constu */
		{ BYTES("\x11\x80\x7f"), -128 },		      /* consts */
		{ BYTES("\x50"), 5 },				      /* reg0 */
		{ BYTES("\x92\0\x7f"), 4 },			      /* bregx 0, -1 */
		{ BYTES("\x71\x78\x06"), 0x1122334455667788 },	      /* breg1 -8, deref */
		{ BYTES("\x71\x78\x94\x02"), 0x7788 },		      /* deref_size */
		{ BYTES("\x12\x22"), 200 },			      /* dup, plus */
		{ BYTES("\x31\x13"), 100 },			      /* drop */
		{ BYTES("\x31\x14"), 100 },			      /* over */
		{ BYTES("\x31\x32\x15\x02"), 100 },		      /* pick */
		{ BYTES("\x31\x16\x1c"), -99 },			      /* swap, minus */
		{ BYTES("\x31\x32\x17\x1c\x1c"), -97 },		      /* rot: 2 - (100 - 1) */
		{ BYTES("\x1f\x19"), 100 },			      /* neg, abs */
		{ BYTES("\x20"), -101 },			      /* not */
		{ BYTES("\x1f\x37\x1b"), -14 },			      /* div */
		{ BYTES("\x37\x1d"), 2 },			      /* mod */
		{ BYTES("\x33\x1e\x23\x07"), 307 },		      /* mul, plus_uconst */
		{ BYTES("\x3f\x1a\x31\x21\x33\x27"), 6 },	      /* and, or, xor */
		{ BYTES("\x33\x24\x31\x25"), 400 },		      /* shl, shr */
		{ BYTES("\x1f\x08\xff\x26"), -1 },		      /* shra by 255 */
		{ BYTES("\x1f\x30\x2d"), 1 },			      /* lt is signed */
		{ BYTES("\x12\x2a"), 1 },			      /* ge */
		{ BYTES("\x12\x2b"), 0 },			      /* gt */
		{ BYTES("\x12\x2c\x31\x29\x30\x2e"), 1 },	      /* le, eq, ne */
		{ BYTES("\x2f\x01\0\x31"), 100 },		      /* skip */
		{ BYTES("\x33\x31\x1c\x12\x28\xfa\xff"), 0 },	      /* bra: counts down */
		{ BYTES("\x31\x08\x3f\x24\x09\xff\x1b"), INT64_MIN }, /* INT64_MIN / -1 */
	};
	uint64_t result;

	(void)state;
	for (size_t i = 0; i < PI_COUNT(cases); i++) {
		assert_int_equal(evaluate(cases[i].code, &result), PI_STEP_OK);
		assert_int_equal(result, cases[i].result);
	}
}

static void bad_expressions_fail(void **state)
{
	const struct pi_cursor cases[] = {
		BYTES("\x2f\xfd\xff"),	   /* loops for ever */
		BYTES("\x12\x2f\xfc\xff"), /* pushes for ever */
		BYTES("\x2f\x10\0"),	   /* jumps out */
		BYTES("\x22"),		   /* lacks a value */
		BYTES("\x13"),		   /* leaves none */
		BYTES("\x30\x1b"),	   /* divides by 0 */
		BYTES("\x72\0"),	   /* uses an unknown register */
		BYTES("\x0c\0"),	   /* is cut short */
		BYTES("\xff"),		   /* is no operation */
	};
	uint64_t result;

	(void)state;
	for (size_t i = 0; i < PI_COUNT(cases); i++)
		assert_int_equal(evaluate(cases[i], &result), PI_STEP_FAILED);
	assert_int_equal(evaluate(BYTES("\x06"), &result), PI_STEP_NO_STACK);
}

/* For a function at 0x100, in which the CFA starts as r7 + 8 and r3 is at CFA - 8. */
static bool row_at(struct pi_cursor instructions, uint64_t address, struct pi_cfi_row *row)
{
	struct pi_fde fde = {
		.cie = { .code_factor = 2,
			 .data_factor = -8,
			 .instructions = BYTES("\x0c\x07\x08\x83\x01") },
		.start = 0x100,
		.instructions = instructions,
	};

	return pi_cfi_row_at(&fde, address, row);
}

static void instructions_describe_a_register(void **state)
{
	const struct {
		struct pi_cursor code;
		enum pi_cfi_how how;
		int32_t number;
	} cases[] = {
		{ BYTES("\x05\x03\x02"), PI_CFI_AT_OFFSET, -16 },
		{ BYTES("\x11\x03\x7e"), PI_CFI_AT_OFFSET, 16 },
		{ BYTES("\x2f\x03\x02"), PI_CFI_AT_OFFSET, 16 },
		{ BYTES("\x14\x03\x02"), PI_CFI_IS_OFFSET, -16 },
		{ BYTES("\x15\x03\x7e"), PI_CFI_IS_OFFSET, 16 },
		{ BYTES("\x09\x03\x05"), PI_CFI_IN_REGISTER, 5 },
		{ BYTES("\x16\x03\x01\x30"), PI_CFI_IS_EXPRESSION, 1 },
		{ BYTES("\x07\x03\x06\x03"), PI_CFI_AT_OFFSET, -8 },
		{ BYTES("\x08\x03\x0a\xc3\x0b"), PI_CFI_SAME, 0 },
		/* A signed return address, a size of arguments and a vector register are passed. */
		{ BYTES("\x2d\x2e\x10\x05\x48\x02\x07\x03"), PI_CFI_UNDEFINED, 0 },
	};
	struct pi_cfi_row row;

	(void)state;
	for (size_t i = 0; i < PI_COUNT(cases); i++) {
		assert_true(row_at(cases[i].code, 0x100, &row));
		assert_int_equal(row.columns[3].how, cases[i].how);
		assert_int_equal(row.columns[3].number, cases[i].number);
	}
}

static void rows_start_where_instructions_say(void **state)
{
	struct pi_cursor code = BYTES("\x04\x08\0\0\0\x13\x7e"		     /* at 0x110, r7 + 16 */
				      "\x01\0\x02\0\0\0\0\0\0\x12\x06\x7d"); /* 0x200: r6 + 24 */
	const uint64_t cases[][3] = {
		{ 0x10f, 7, 8 }, { 0x110, 7, 16 }, { 0x1ff, 7, 16 }, { 0x200, 6, 24 }
	};
	struct pi_cfi_row row;

	(void)state;
	for (size_t i = 0; i < PI_COUNT(cases); i++) {
		assert_true(row_at(code, cases[i][0], &row));
		assert_int_equal(row.cfa_register, cases[i][1]);
		assert_int_equal(row.cfa_offset, cases[i][2]);
	}
}

static void bad_instructions_give_no_row(void **state)
{
	const struct pi_cursor cases[] = {
		BYTES("\x0b"),				       /* nothing was remembered */
		BYTES("\x0a\x0a\x0a\x0a\x0a\x0a\x0a\x0a\x0a"), /* too much is */
		BYTES("\x0f\x05\x30"),			       /* an expression is cut short */
		BYTES("\x0e\x80\x80\x80\x80\x10"),	       /* a frame of 4 GB */
		BYTES("\x3f\0"),			       /* no instruction */
	};
	struct pi_cfi_row row;

	(void)state;
	for (size_t i = 0; i < PI_COUNT(cases); i++)
		assert_false(row_at(cases[i], 0x100, &row));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(expressions_compute),
		cmocka_unit_test(bad_expressions_fail),
		cmocka_unit_test(instructions_describe_a_register),
		cmocka_unit_test(rows_start_where_instructions_say),
		cmocka_unit_test(bad_instructions_give_no_row),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
