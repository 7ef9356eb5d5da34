/* layout.h: where the parts of one ELF file lie, by its section and program headers. */
#ifndef PI_UNWIND_ELF_LAYOUT_H
#define PI_UNWIND_ELF_LAYOUT_H

#include <elf.h>

#include "unwind/elf/paged_file.h"

#define PI_MAX_BUILD_ID 64

/* A part of the file, known to lie within it. A missing part has size 0. */
struct pi_elf_part {
	uint64_t offset, size, address;
	bool is_compressed; /* only a debug section can be */
};

enum pi_elf_part_name {
	PI_ELF_SYMTAB,
	PI_ELF_STRTAB,
	PI_ELF_DYNSYM,
	PI_ELF_DYNSTR,
	PI_ELF_VERSIONS,
	PI_ELF_DYNAMIC,
	PI_ELF_RELA_PLT,
	PI_ELF_RELA_DYN,
	PI_ELF_EH_FRAME_HDR,
	PI_ELF_EH_FRAME,
	PI_ELF_DEBUG_FRAME,
	PI_ELF_DEBUG_INFO,
	PI_ELF_DEBUG_LINK,
	PI_ELF_DEBUG_DATA,
	PI_ELF_GO_TABLE,
	PI_ELF_GO_MODULE,
	PI_ELF_INIT,
	PI_ELF_FINI,
	PI_ELF_PLT,
	PI_ELF_PLT_SEC,
	PI_ELF_PLT_GOT,
	PI_ELF_IPLT,
	PI_ELF_RSEQ,
	PI_ELF_PARTS
};

struct pi_elf_layout {
	struct pi_paged_file file;
	Elf64_Phdr *segments;
	size_t segment_count;
	uint64_t code_start, code_end; /* around all executable segments */
	uint64_t entry;
	bool is_go;
	struct pi_elf_part parts[PI_ELF_PARTS];
	char build_id[2 * PI_MAX_BUILD_ID + 1];
};

/* Fills in a zeroed layout from its `file`. Damaged parts are left out. */
PI_MUST_CHECK int pi_elf_layout_read(struct pi_elf_layout *layout, struct pi_err *err);

/* Closes the file too. */
void pi_elf_layout_clear(struct pi_elf_layout *layout);

/* From this address to the end of what its segment loads from the file. */
struct pi_elf_part pi_elf_layout_part_at(const struct pi_elf_layout *layout, uint64_t address);

/* The value of an entry of the dynamic section, or 0. */
uint64_t pi_elf_layout_dynamic(struct pi_elf_layout *layout, int64_t tag);

static inline bool pi_elf_part_contains(const struct pi_elf_part *part, uint64_t address)
{
	return address - part->address < part->size;
}

/* Bytes at an offset in a part. The cursor has failed unless they lie within it. */
static inline struct pi_cursor pi_elf_part_cursor(struct pi_elf_layout *layout,
						  const struct pi_elf_part *part, uint64_t offset,
						  uint64_t size)
{
	if (offset > part->size || size > part->size - offset)
		return (struct pi_cursor){ .failed = true };
	return pi_paged_file_cursor(&layout->file, part->offset + offset, size);
}

/* Copies out one entry of a table. */
bool pi_elf_part_entry(struct pi_elf_layout *layout, const struct pi_elf_part *table,
		       uint64_t index, void *entry, size_t entry_size);

/* Copies out up to `room` entries from `first` on, and keeps none in memory. Returns how many. */
size_t pi_elf_part_read(struct pi_elf_layout *layout, const struct pi_elf_part *table,
			uint64_t first, void *entries, size_t entry_size, size_t room);

/* A string of a string table, or NULL. */
const char *pi_elf_part_string(struct pi_elf_layout *layout, const struct pi_elf_part *strings,
			       uint64_t offset);

#endif
