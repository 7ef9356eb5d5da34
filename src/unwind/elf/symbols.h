/* symbols.h: one symbol table, searched by address or by name. */
#ifndef PI_UNWIND_ELF_SYMBOLS_H
#define PI_UNWIND_ELF_SYMBOLS_H

#include "unwind/elf/elf.h"
#include "unwind/elf/layout.h"
#include "unwind/elf/ranges.h"

struct pi_elf_symbols {
	struct pi_elf_layout *layout;
	struct pi_elf_part table, strings, versions;
	struct pi_ranges code;
	bool indexed;
};

struct pi_elf_symbols pi_elf_symbols_full(struct pi_elf_layout *layout);
struct pi_elf_symbols pi_elf_symbols_exported(struct pi_elf_layout *layout);

/* The innermost symbol that contains the address, by the best of its names. */
bool pi_elf_symbols_containing(struct pi_elf_symbols *symbols, uint64_t address,
			       struct pi_symbol *symbol);

/* The last symbol that starts in [low, address], if it states no size. */
bool pi_elf_symbols_unsized(struct pi_elf_symbols *symbols, uint64_t low, uint64_t address,
			    struct pi_symbol *symbol);

/* Takes one pass over the table. */
bool pi_elf_symbols_variable(struct pi_elf_symbols *symbols, uint64_t address,
			     struct pi_symbol *symbol);

/* Takes one pass over the table and its strings, and keeps nothing. */
bool pi_elf_symbols_named(struct pi_elf_symbols *symbols, const char *name,
			  struct pi_symbol *symbol);

/* Releases the index, which is built again when needed. */
void pi_elf_symbols_trim(struct pi_elf_symbols *symbols);

#endif
