/* binary.h: the ELF file that a recording's native frames came from. Not thread-safe. */
#ifndef PI_READ_VIEWS_ANNOTATE_BINARY_H
#define PI_READ_VIEWS_ANNOTATE_BINARY_H

#include "format/record.h"
#include "read/symbols/source_lines.h"
#include "unwind/elf/elf.h"
#include "unwind/elf/layout.h"

/* What a recording knows of a file. */
struct pi_binary_identity {
	const char *path;
	const char *build_id; /* or "" */
	uint64_t recorded_ns; /* the end of the recording, since 1970 */
};

struct pi_binary {
	struct pi_elf *elf; /* NULL if the file is not at hand; `problem` then says why */
	struct pi_source_lines *source; /* likewise */
	struct pi_err problem;
	uint64_t modified_ns;
	struct pi_elf_layout own, debug;
};

/* Accepts only the file that was recorded. NULL when memory is out. */
struct pi_binary *pi_binary_open(const struct pi_binary_identity *identity);

/* Accepts NULL. */
void pi_binary_free(struct pi_binary *binary);

/* The code of the function that starts at `address` and has an instruction `last` bytes further. It
 * lasts as long as the binary, and is empty if the file has none there. */
struct pi_record_bytes pi_binary_code(struct pi_binary *binary, uint64_t address, uint64_t last);

#endif
