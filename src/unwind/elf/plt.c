#include "unwind/elf/plt.h"

static bool find_relocation(struct pi_elf_layout *layout, enum pi_elf_part_name table,
			    uint64_t first, uint64_t slot, Elf64_Rela *found)
{
	Elf64_Rela batch[1024];
	size_t count;

	for (; (count = pi_elf_part_read(layout, &layout->parts[table], first, batch,
					 sizeof(*batch), PI_COUNT(batch)));
	     first += count) {
		for (size_t i = 0; i < count; i++) {
			if (batch[i].r_offset == slot) {
				*found = batch[i];
				return true;
			}
		}
	}
	return false;
}

static bool find_target(struct pi_elf_layout *layout, struct pi_plt_entry *entry)
{
	Elf64_Rela relocation;
	Elf64_Sym symbol;

	/* .rela.dyn starts with the relative relocations, which can be megabytes. */
	if (!find_relocation(layout, PI_ELF_RELA_PLT, 0, entry->slot, &relocation) &&
	    !find_relocation(layout, PI_ELF_RELA_DYN, pi_elf_layout_dynamic(layout, DT_RELACOUNT),
			     entry->slot, &relocation))
		return false;

	entry->name = NULL;
	entry->resolver = (uint64_t)relocation.r_addend;
	if (ELF64_R_SYM(relocation.r_info) == STN_UNDEF)
		return true;
	if (pi_elf_part_entry(layout, &layout->parts[PI_ELF_DYNSYM], ELF64_R_SYM(relocation.r_info),
			      &symbol, sizeof(symbol)))
		entry->name =
			pi_elf_part_string(layout, &layout->parts[PI_ELF_DYNSTR], symbol.st_name);
	return entry->name != NULL;
}

bool pi_plt_find(struct pi_elf_layout *layout, uint64_t address, struct pi_plt_entry *entry)
{
	static const enum pi_elf_part_name tables[] = { PI_ELF_PLT, PI_ELF_PLT_SEC, PI_ELF_PLT_GOT,
							PI_ELF_IPLT };

	for (size_t i = 0; i < PI_COUNT(tables); i++) {
		const struct pi_elf_part *table = &layout->parts[tables[i]];
		if (pi_elf_part_contains(table, address))
			return pi_plt_decode(layout, table, address - table->address, entry) &&
			       find_target(layout, entry);
	}
	return false;
}
