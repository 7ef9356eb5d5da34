/*
 * The second tier, as a library that the manager loads: libgccjit. The edge profile says which way
 * a branch goes. The value profile turns a division by the usual divisor into a multiplication.
 */
#include <dlfcn.h>
#include <libgccjit.h>
#include <link.h>
#include <stdlib.h>

#include "tiny.h"

#define EXPORTED __attribute__((visibility("default")))
#define UNUSED __attribute__((unused))
#define USUAL 0.9

typedef gcc_jit_rvalue *value;

static EM_Handle em;
static EM_Lookup lookup;
static const EM_ProfileAccessInterface *access;

struct unit {
	gcc_jit_context *gcc;
	gcc_jit_type *number;
	gcc_jit_function *code;
	gcc_jit_lvalue **variables;
	gcc_jit_block **blocks; /* one an instruction */
	const struct function *function;
	Method_Profile_Handle edges, values; /* each may be NULL */
};

EXPORTED void JIT_init(JIT_Handle jit UNUSED, const char *name UNUSED, EM_Lookup given)
{
	lookup = given;
}

EXPORTED void JIT_set_profile_access_interface(JIT_Handle jit UNUSED, EM_Handle manager,
					       const EM_ProfileAccessInterface *table)
{
	em = manager;
	access = table;
}

EXPORTED bool JIT_enable_profiling(JIT_Handle jit UNUSED, PC_Handle pc, EM_JIT_PC_Role role)
{
	return role == EM_JIT_PROFILE_ROLE_USE &&
	       access->get_pc_type(em, pc) != EM_PCTYPE_ENTRY_BACKEDGE;
}

static value constant(const struct unit *unit, uint64_t number)
{
	return gcc_jit_context_new_rvalue_from_long(unit->gcc, unit->number, (long)number);
}

static value operand(const struct unit *unit, struct operand from)
{
	return from.is_variable ? gcc_jit_lvalue_as_rvalue(unit->variables[from.number])
				: constant(unit, from.number);
}

static value compare(const struct unit *unit, enum gcc_jit_comparison how, value a, uint64_t b)
{
	return gcc_jit_context_new_comparison(unit->gcc, NULL, how, a, constant(unit, b));
}

static value combine(const struct unit *unit, enum operation operation, value a, value b)
{
	static const enum gcc_jit_binary_op arithmetic[] = {
		GCC_JIT_BINARY_OP_MULT,	       GCC_JIT_BINARY_OP_DIVIDE,
		GCC_JIT_BINARY_OP_MODULO,      GCC_JIT_BINARY_OP_PLUS,
		GCC_JIT_BINARY_OP_MINUS,       GCC_JIT_BINARY_OP_LSHIFT,
		GCC_JIT_BINARY_OP_RSHIFT,      GCC_JIT_BINARY_OP_BITWISE_AND,
		GCC_JIT_BINARY_OP_BITWISE_XOR, GCC_JIT_BINARY_OP_BITWISE_OR,
	};
	static const enum gcc_jit_comparison comparisons[] = {
		GCC_JIT_COMPARISON_LT, GCC_JIT_COMPARISON_LE, GCC_JIT_COMPARISON_GT,
		GCC_JIT_COMPARISON_GE, GCC_JIT_COMPARISON_EQ, GCC_JIT_COMPARISON_NE,
	};

	if (operation == SHIFT_LEFT || operation == SHIFT_RIGHT)
		b = combine(unit, AND, b, constant(unit, 63));
	if (operation < LESS)
		return gcc_jit_context_new_binary_op(unit->gcc, NULL, arithmetic[operation],
						     unit->number, a, b);
	return gcc_jit_context_new_cast(
		unit->gcc, NULL,
		gcc_jit_context_new_comparison(unit->gcc, NULL, comparisons[operation - LESS], a,
					       b),
		unit->number);
}

/* Calls the function at `address`, or the one that the pointer there holds at the time. */
static value call(const struct unit *unit, void *address, bool indirect, int count,
		  value *arguments)
{
	gcc_jit_type *types[1 + PARAMETERS];

	for (int i = 0; i < count; i++)
		types[i] = unit->number;

	gcc_jit_type *type = gcc_jit_context_new_function_ptr_type(unit->gcc, NULL, unit->number,
								   count, types, 0);
	if (indirect)
		type = gcc_jit_type_get_pointer(gcc_jit_type_get_volatile(type));

	value target = gcc_jit_context_new_rvalue_from_ptr(unit->gcc, type, address);
	if (indirect)
		target = gcc_jit_lvalue_as_rvalue(gcc_jit_rvalue_dereference(target, NULL));
	return gcc_jit_context_new_call_through_ptr(unit->gcc, NULL, target, count, arguments);
}

static value expect(const struct unit *unit, value condition, bool outcome)
{
	gcc_jit_type *word = gcc_jit_context_get_type(unit->gcc, GCC_JIT_TYPE_LONG);
	value arguments[] = { gcc_jit_context_new_cast(unit->gcc, NULL, condition, word),
			      gcc_jit_context_new_rvalue_from_int(unit->gcc, word, outcome) };
	value hinted = gcc_jit_context_new_call(
		unit->gcc, NULL,
		gcc_jit_context_get_builtin_function(unit->gcc, "__builtin_expect"), 2, arguments);

	return gcc_jit_context_new_comparison(unit->gcc, NULL, GCC_JIT_COMPARISON_NE, hinted,
					      gcc_jit_context_zero(unit->gcc, word));
}

static value weigh(const struct unit *unit, uint32_t index, value condition)
{
	if (!unit->edges)
		return condition;

	double yes = (double)*access->edge_profiler_get_counter_addr(unit->edges, KEY_TRUE(index));
	double no = (double)*access->edge_profiler_get_counter_addr(unit->edges, KEY_FALSE(index));
	return yes > USUAL * (yes + no) || no > USUAL * (yes + no)
		       ? expect(unit, condition, yes > no)
		       : condition;
}

/* Ends *block with a test, moves it on to where that failed, and gives where it held. */
static gcc_jit_block *branch(const struct unit *unit, gcc_jit_block **block, value condition)
{
	gcc_jit_block *yes = gcc_jit_function_new_block(unit->code, NULL);
	gcc_jit_block *no = gcc_jit_function_new_block(unit->code, NULL);

	gcc_jit_block_end_with_conditional(*block, NULL, condition, yes, no);
	*block = no;
	return yes;
}

static void assign(const struct unit *unit, gcc_jit_block *block, uint32_t index, value result)
{
	gcc_jit_block_add_assignment(
		block, NULL, unit->variables[unit->function->instructions[index].result], result);
	gcc_jit_block_end_with_jump(block, NULL, unit->blocks[index + 1]);
}

static void add_division(const struct unit *unit, uint32_t index, value a, value b)
{
	enum operation operation = unit->function->instructions[index].operation;
	gcc_jit_block *block = unit->blocks[index];
	value self = constant(unit, (uintptr_t)unit->function);

	if (unit->values && access->value_profiler_get_top_share(unit->values, index) > USUAL) {
		uint64_t usual = access->value_profiler_get_top_value(unit->values, index);
		value is_usual = expect(unit, compare(unit, GCC_JIT_COMPARISON_EQ, b, usual), true);
		assign(unit, branch(unit, &block, is_usual), index,
		       combine(unit, operation, a, constant(unit, usual)));
	}

	value is_zero = expect(unit, compare(unit, GCC_JIT_COMPARISON_EQ, b, 0), false);
	gcc_jit_block_end_with_return(branch(unit, &block, is_zero), NULL,
				      call(unit, lookup("divided_by_zero"), false, 1, &self));
	assign(unit, block, index, combine(unit, operation, a, b));
}

static void add_instruction(const struct unit *unit, uint32_t index)
{
	const struct instruction *it = &unit->function->instructions[index];
	gcc_jit_block *block = unit->blocks[index];
	value arguments[1 + PARAMETERS] = { constant(unit, (uintptr_t)it->callee) };
	value *in = arguments + 1;

	for (int i = 0; i < PARAMETERS; i++)
		in[i] = operand(unit, it->operands[i]);
	switch (it->operation) {
	case MOVE:
		assign(unit, block, index, in[0]);
		break;
	case CALL:
		assign(unit, block, index, call(unit, it->callee, true, 1 + PARAMETERS, arguments));
		break;
	case PRINT:
		gcc_jit_block_add_eval(block, NULL, call(unit, lookup("print"), false, 1, in));
		gcc_jit_block_end_with_jump(block, NULL, unit->blocks[index + 1]);
		break;
	case RETURN:
		gcc_jit_block_end_with_return(block, NULL, in[0]);
		break;
	case JUMP:
		gcc_jit_block_end_with_jump(block, NULL, unit->blocks[it->target]);
		break;
	case UNLESS:
		gcc_jit_block_end_with_conditional(
			block, NULL,
			weigh(unit, index, compare(unit, GCC_JIT_COMPARISON_NE, in[0], 0)),
			unit->blocks[index + 1], unit->blocks[it->target]);
		break;
	case DIVIDE:
	case REMAINDER:
		add_division(unit, index, in[0], in[1]);
		break;
	default:
		assign(unit, block, index, combine(unit, it->operation, in[0], in[1]));
	}
}

static void add_function(struct unit *unit)
{
	const struct function *function = unit->function;
	gcc_jit_param *parameters[1 + PARAMETERS];
	char name[16];

	for (int i = 0; i <= PARAMETERS; i++) {
		sprintf(name, "p%d", i);
		parameters[i] = gcc_jit_context_new_param(unit->gcc, NULL, unit->number, name);
	}
	unit->code =
		gcc_jit_context_new_function(unit->gcc, NULL, GCC_JIT_FUNCTION_EXPORTED,
					     unit->number, "code", 1 + PARAMETERS, parameters, 0);

	gcc_jit_block *entry = gcc_jit_function_new_block(unit->code, NULL);
	for (uint32_t i = 0; i < function->variables; i++) {
		sprintf(name, "v%u", i);
		unit->variables[i] =
			gcc_jit_function_new_local(unit->code, NULL, unit->number, name);
		gcc_jit_block_add_assignment(entry, NULL, unit->variables[i],
					     i < function->parameters
						     ? gcc_jit_param_as_rvalue(parameters[1 + i])
						     : constant(unit, 0));
	}
	for (uint32_t i = 0; i < function->length; i++)
		unit->blocks[i] = gcc_jit_function_new_block(unit->code, NULL);
	gcc_jit_block_end_with_jump(entry, NULL, unit->blocks[0]);
	for (uint32_t i = 0; i < function->length; i++)
		add_instruction(unit, i);
}

static Method_Profile_Handle profile_of(JIT_Handle jit, EM_PCTYPE type, Method_Handle method)
{
	PC_Handle pc = access->get_pc(em, type, jit, EM_JIT_PROFILE_ROLE_USE);

	return pc ? access->get_method_profile(em, pc, method) : NULL;
}

static void set_options(gcc_jit_context *gcc, JIT_Handle jit)
{
	char key[128];

	snprintf(key, sizeof(key), "jit.%s.level", em_jit_name(jit));

	const char *level = em_get_property(em, key) ?: "2";
	if (level[0] < '0' || level[0] > '3' || level[1]) {
		fprintf(stderr, "tiny: %s must be 0, 1, 2 or 3\n", key);
		exit(1);
	}
	gcc_jit_context_set_int_option(gcc, GCC_JIT_INT_OPTION_OPTIMIZATION_LEVEL, level[0] - '0');
	gcc_jit_context_set_bool_allow_unreachable_blocks(gcc, true);
	/* So that the function is one chunk. */
	gcc_jit_context_add_command_line_option(gcc, "-fno-reorder-blocks-and-partition");
	gcc_jit_context_add_driver_option(gcc, "-nostdlib");
}

/* The result is never released, since a frame may be running its code at any time. */
EXPORTED JIT_Result JIT_compile_method(JIT_Handle jit, Method_Handle method)
{
	struct function *function = method;
	gcc_jit_lvalue *variables[function->variables + 1];
	gcc_jit_block *blocks[function->length];
	struct unit unit = { .gcc = gcc_jit_context_acquire(),
			     .variables = variables,
			     .blocks = blocks,
			     .function = function,
			     .edges = profile_of(jit, EM_PCTYPE_EDGE, method),
			     .values = profile_of(jit, EM_PCTYPE_VALUE, method) };
	const ElfW(Sym) * symbol;
	Dl_info info;

	if (unit.edges && access->edge_profiler_get_checksum(unit.edges) != function->length)
		unit.edges = NULL;
	unit.number = gcc_jit_context_get_type(unit.gcc, GCC_JIT_TYPE_UNSIGNED_LONG);
	set_options(unit.gcc, jit);
	add_function(&unit);

	gcc_jit_result *result = gcc_jit_context_compile(unit.gcc);
	void *code = result ? gcc_jit_result_get_code(result, "code") : NULL;
	gcc_jit_context_release(unit.gcc);
	if (!code || !dladdr1(code, &info, (void **)&symbol, RTLD_DL_SYMENT) ||
	    !em_register_code_chunk(em, method, code, symbol->st_size, NULL))
		return JIT_FAILURE;
	function->code = code;
	return JIT_SUCCESS;
}
