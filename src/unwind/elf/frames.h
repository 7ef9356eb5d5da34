/* frames.h: finds the entry of .eh_frame or .debug_frame that describes an address. The formats are
 * in DWARF 5, section 6.4.1, and in the Linux Standard Base, "Exception Frames". */
#ifndef PI_UNWIND_ELF_FRAMES_H
#define PI_UNWIND_ELF_FRAMES_H

#include "unwind/elf/elf.h"
#include "unwind/elf/layout.h"
#include "unwind/elf/ranges.h"

/* A common information entry: what many functions share. */
struct pi_cie {
	uint64_t code_factor;
	int64_t data_factor;
	uint64_t return_column;
	uint8_t pointer_encoding;
	bool has_augmentation_data;
	bool signal_frame;
	struct pi_cursor instructions;
};

/* A frame description entry. Its instructions are valid until the next call on the file. */
struct pi_fde {
	struct pi_cie cie;
	uint64_t start, end;
	struct pi_cursor instructions;
	uint64_t end_address; /* of the instructions themselves */
};

struct pi_elf_frames {
	struct pi_elf_layout *layout;
	struct pi_elf_part section;
	bool is_debug_frame;
	bool prepared;
	struct pi_elf_part sorted; /* the linker's search table, if it made one */
	struct pi_ranges index;	   /* ours otherwise */
	struct {
		bool valid;
		uint64_t offset;
		struct pi_cie cie;
	} last; /* nearly all FDEs share one CIE */
};

struct pi_elf_frames pi_elf_frames_eh(struct pi_elf_layout *layout);
struct pi_elf_frames pi_elf_frames_debug(struct pi_elf_layout *layout);

bool pi_elf_frames_find(struct pi_elf_frames *frames, uint64_t address, struct pi_fde *fde);

/* Call it when the file's pages are given back. */
static inline void pi_elf_frames_forget_pages(struct pi_elf_frames *frames)
{
	frames->last.valid = false;
}

/* Releases the index, which is built again when needed. */
void pi_elf_frames_trim(struct pi_elf_frames *frames);

/* Searches all the frame sections that a file has. */
bool pi_elf_fde_at(struct pi_elf *elf, uint64_t address, struct pi_fde *fde);

/* Reads a pointer in a DW_EH_PE encoding. `end_address` is where the cursor's end is loaded. */
uint64_t pi_read_encoded(struct pi_cursor *cursor, uint8_t encoding, uint64_t end_address);

#endif
