/* The first tier: C text for libtcc, with counters for the profiles that it is told to generate. */
#include <inttypes.h>
#include <libtcc.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "tiny.h"

static EM_Handle em;
static EM_Lookup lookup;
static const EM_ProfileAccessInterface *access;

struct unit {
	FILE *out;
	const struct function *function;
	PC_Handle heat_collector;
	Method_Profile_Handle heat, edges, values; /* each may be NULL */
};

static void init(JIT_Handle jit __attribute__((unused)), const char *name __attribute__((unused)),
		 EM_Lookup given)
{
	lookup = given;
}

static void set_access(JIT_Handle jit __attribute__((unused)), EM_Handle manager,
		       const EM_ProfileAccessInterface *table)
{
	em = manager;
	access = table;
}

static bool enable(JIT_Handle jit __attribute__((unused)), PC_Handle pc __attribute__((unused)),
		   EM_JIT_PC_Role role)
{
	return role == EM_JIT_PROFILE_ROLE_GEN;
}

static void create_profiles(struct unit *unit, JIT_Handle jit, struct function *function)
{
	PC_Handle edges = access->get_pc(em, EM_PCTYPE_EDGE, jit, EM_JIT_PROFILE_ROLE_GEN);
	PC_Handle values = access->get_pc(em, EM_PCTYPE_VALUE, jit, EM_JIT_PROFILE_ROLE_GEN);
	uint32_t branches[2 * function->length], divisions[function->length];
	uint32_t branch_count = 0, division_count = 0;

	for (uint32_t i = 0; i < function->length; i++) {
		enum operation operation = function->instructions[i].operation;
		if (operation == UNLESS) {
			branches[branch_count++] = KEY_TRUE(i);
			branches[branch_count++] = KEY_FALSE(i);
		} else if (operation == DIVIDE || operation == REMAINDER) {
			divisions[division_count++] = i;
		}
	}
	unit->heat_collector =
		access->get_pc(em, EM_PCTYPE_ENTRY_BACKEDGE, jit, EM_JIT_PROFILE_ROLE_GEN);
	if (unit->heat_collector)
		unit->heat = access->eb_profiler_create_profile(unit->heat_collector, function);
	if (edges)
		unit->edges = access->edge_profiler_create_profile(edges, function, branch_count,
								   branches, function->length);
	if (values)
		unit->values = access->value_profiler_create_profile(values, function,
								     division_count, divisions);
}

/* Through a variable, because tcc truncates a literal address that is stored to. */
static void put_count(const struct unit *unit, const uint64_t *counter)
{
	fprintf(unit->out, "p = (N *)%p; ++*p; ", (const void *)counter);
}

static void put_heat(const struct unit *unit, const uint64_t *counter, uint32_t threshold)
{
	put_count(unit, counter);
	if (access->eb_profiler_is_in_sync_mode(unit->heat_collector))
		fprintf(unit->out, "if (*p >= %u) { f = (F)%p; f(%pu); } ", threshold,
			(void *)access->eb_profiler_sync_mode_callback, unit->heat);
}

static void put_edge(const struct unit *unit, uint32_t key)
{
	if (unit->edges)
		put_count(unit, access->edge_profiler_get_counter_addr(unit->edges, key));
}

static void put_division_checks(const struct unit *unit, uint32_t index, const char *divisor)
{
	fprintf(unit->out, "if (!%s) { f = (F)%p; f(%pu); } ", divisor, lookup("divided_by_zero"),
		(const void *)unit->function);
	if (unit->values && unit->function->instructions[index].operands[1].is_variable)
		fprintf(unit->out, "f = (F)%p; f(%pu, %u, %s); ",
			(void *)access->value_profiler_add_value, unit->values, index, divisor);
}

static void put_instruction(const struct unit *unit, uint32_t index)
{
	const struct instruction *it = &unit->function->instructions[index];
	char in[PARAMETERS][32];
	FILE *out = unit->out;

	for (int i = 0; i < PARAMETERS; i++)
		sprintf(in[i], it->operands[i].is_variable ? "v%" PRIu64 : "%" PRIu64 "ull",
			it->operands[i].number);
	fprintf(out, "\nL%u: ", index);
	switch (it->operation) {
	case MOVE:
		fprintf(out, "v%u = %s;", it->result, in[0]);
		break;
	case CALL:
		fprintf(out, "p = (N *)%p; f = (F)*p; v%u = f(p, %s, %s, %s, %s);",
			(void *)it->callee, it->result, in[0], in[1], in[2], in[3]);
		break;
	case PRINT:
		fprintf(out, "f = (F)%p; f(%s);", lookup("print"), in[0]);
		break;
	case RETURN:
		fprintf(out, "return %s;", in[0]);
		break;
	case JUMP:
		if (unit->heat && it->target <= index)
			put_heat(unit, access->eb_profiler_get_backedge_counter_addr(unit->heat),
				 access->eb_profiler_get_backedge_threshold(unit->heat_collector));
		fprintf(out, "goto L%u;", it->target);
		break;
	case UNLESS:
		fprintf(out, "x = %s; if (!x) { ", in[0]);
		put_edge(unit, KEY_FALSE(index));
		fprintf(out, "goto L%u; } ", it->target);
		put_edge(unit, KEY_TRUE(index));
		break;
	default:
		/* In a variable, or tcc would refuse a division by the constant 0. */
		fprintf(out, "x = %s%s; ", in[1],
			it->operation == SHIFT_LEFT || it->operation == SHIFT_RIGHT ? " & 63" : "");
		if (it->operation == DIVIDE || it->operation == REMAINDER)
			put_division_checks(unit, index, "x");
		fprintf(out, "v%u = %s %s x;", it->result, in[0], symbols[it->operation]);
	}
}

static void put_function(const struct unit *unit)
{
	const struct function *function = unit->function;

	fputs("typedef unsigned long long N; typedef N (*F)();\nN code(void *self", unit->out);
	for (uint32_t i = 0; i < function->parameters; i++)
		fprintf(unit->out, ", N v%u", i);
	fputs(") { F f; N *p, x", unit->out);
	for (uint32_t i = function->parameters; i < function->variables; i++)
		fprintf(unit->out, ", v%u", i);
	fputs("; ", unit->out);
	for (uint32_t i = 0; i < function->length; i++) {
		const struct instruction *it = &function->instructions[i];
		if (it->operation == MOVE && it->result >= function->parameters)
			fprintf(unit->out, "v%u = 0; ", it->result);
	}
	if (unit->edges)
		put_count(unit, access->edge_profiler_get_entry_counter_addr(unit->edges));
	if (unit->heat)
		put_heat(unit, access->eb_profiler_get_entry_counter_addr(unit->heat),
			 access->eb_profiler_get_entry_threshold(unit->heat_collector));
	for (uint32_t i = 0; i < function->length; i++)
		put_instruction(unit, i);
	fputs("\n}\nvoid end(void) {}\n", unit->out);
}

/* The code stays until the program ends, since a frame may be running it at any time. */
static bool install(TCCState *tcc, struct function *function, const char *text)
{
	tcc_set_options(tcc, "-nostdlib");
	tcc_set_output_type(tcc, TCC_OUTPUT_MEMORY);

	int size = tcc_compile_string(tcc, text) < 0 ? -1 : tcc_relocate(tcc, NULL);
	void *memory = size < 0 ? MAP_FAILED
				: mmap(NULL, (size_t)size, PROT_READ | PROT_WRITE,
				       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (memory == MAP_FAILED || tcc_relocate(tcc, memory) < 0)
		return false;

	char *code = tcc_get_symbol(tcc, "code"), *end = tcc_get_symbol(tcc, "end");
	if (!em_register_code_chunk(em, function, code, (size_t)(end - code), NULL))
		return false;
	function->code = (entry_point *)code;
	return true;
}

/* libtcc is not thread-safe. As a first tier it runs on the program's one thread. */
static JIT_Result compile(JIT_Handle jit, Method_Handle function)
{
	char *text = NULL;
	size_t size;
	struct unit unit = { .out = open_memstream(&text, &size), .function = function };

	if (!unit.out)
		return JIT_FAILURE;
	create_profiles(&unit, jit, function);
	put_function(&unit);

	TCCState *tcc = fclose(unit.out) == 0 ? tcc_new() : NULL;
	bool installed = tcc && install(tcc, function, text);
	if (tcc)
		tcc_delete(tcc);
	free(text);
	return installed ? JIT_SUCCESS : JIT_FAILURE;
}

const EM_Jit baseline = { .size = sizeof(EM_Jit),
			  .file = "baseline",
			  .init = init,
			  .set_profile_access_interface = set_access,
			  .enable_profiling = enable,
			  .compile_method = compile };
