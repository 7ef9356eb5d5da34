/* plt.h: what an entry of the procedure linkage table jumps to. The entries have no symbols. */
#ifndef PI_UNWIND_ELF_PLT_H
#define PI_UNWIND_ELF_PLT_H

#include "unwind/elf/layout.h"

struct pi_plt_entry {
	uint64_t address, size;
	uint64_t slot;	   /* the word that it jumps through */
	const char *name;  /* of the symbol that the slot is bound to, or NULL */
	uint64_t resolver; /* without a name: the IFUNC resolver that fills the slot */
};

/* The entry that contains the address. */
bool pi_plt_find(struct pi_elf_layout *layout, uint64_t address, struct pi_plt_entry *entry);

/* For each CPU: sets `address`, `size` and `slot` from the code at this offset in the table. */
bool pi_plt_decode(struct pi_elf_layout *layout, const struct pi_elf_part *table, uint64_t offset,
		   struct pi_plt_entry *entry);

#endif
