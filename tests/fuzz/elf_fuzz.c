/* Asks an arbitrary file for names and rules, and applies the rules to its own bytes as a stack. */
#include <elf.h>

#include "read/symbols/decompress.h"
#include "unwind/dwarf/cfi.h"
#include "unwind/elf/go_table.h"

#define PROBES 48

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void probe_name(struct pi_elf *elf, uint64_t address)
{
	struct pi_symbol symbol;

	if (!pi_elf_function_at(elf, address, &symbol))
		return;
	if (address - symbol.address >= symbol.size)
		abort();

	PI_CLEANUP(free) char *name = strdup(symbol.name);
	if (name && pi_elf_find_symbol(elf, name, &symbol) && strcmp(name, symbol.name) != 0)
		abort();
}

static void probe_rule(struct pi_elf *elf, uint64_t address, const struct pi_stack *stack)
{
	struct pi_regs regs = { .known = (UINT64_C(1) << PI_REGS) - 1 };
	struct pi_arena arena = { 0 };
	struct pi_cfi_range range;
	const struct pi_cfi_rule *rule = pi_cfi_find(elf, address, &arena, &range);

	if (rule && (address < range.start || address >= range.end))
		abort();
	for (int i = 0; i < PI_REGS; i++)
		regs.r[i] = stack->pieces[0].size / 2;
	regs.r[PI_PC] = address;
	for (int i = 0; rule && i < 3; i++)
		if (pi_cfi_step(rule, stack, &regs) != PI_STEP_OK)
			break;
	pi_arena_clear(&arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct pi_stack stack = { .pieces = { { 0, size, data } } };
	struct pi_symbol symbol;
	struct pi_elf *elf;
	struct pi_err err;
	Elf64_Ehdr header;
	uint64_t code;

	pi_elf_decompressor = pi_decompress;
	if (pi_elf_open_image(data, size, &elf, &err) < 0)
		return 0;
	memcpy(&header, data, sizeof(header));
	if (!pi_elf_mapping_address(elf, 4096, &code))
		code = header.e_entry;
	/* Small programs have their PLT and functions just after one of these two places. */
	for (uint64_t i = 0; i < PROBES; i++) {
		uint64_t address = (i % 4 ? code : header.e_entry) + i * i + i * 7;
		probe_name(elf, address);
		probe_rule(elf, address, &stack);
		if (i == PROBES / 2)
			pi_elf_trim(elf);
	}
	pi_elf_find_symbol(elf, "main", &symbol);
	pi_elf_variable_at(elf, code + 8192, &symbol);
	pi_elf_go_function_at(elf, code, &(struct pi_go_function){ 0 });
	pi_elf_free(elf);
	return 0;
}
