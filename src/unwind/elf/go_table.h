/* go_table.h: the functions of a Go program by its .gopclntab, which stripping leaves. It reads the
 * formats of Go 1.18 and later. */
#ifndef PI_UNWIND_ELF_GO_TABLE_H
#define PI_UNWIND_ELF_GO_TABLE_H

#include "unwind/elf/elf.h"
#include "unwind/elf/layout.h"

struct pi_go_function {
	struct pi_symbol symbol;
	bool is_frameless; /* at that address, only the return address is on its stack */
};

bool pi_go_table_find(struct pi_elf_layout *layout, uint64_t address,
		      struct pi_go_function *function);

/* False also if the file is not Go's. */
bool pi_elf_go_function_at(struct pi_elf *elf, uint64_t address, struct pi_go_function *function);

#endif
