/*
 * elf.h: an ELF file's identity, symbols and unwind data. Every byte of it is untrusted, and the
 * file may change or shrink while it is open. Parts are read when first needed. Not thread-safe.
 *
 * An "address" here is a virtual address as the file states it, before relocation.
 */
#ifndef PI_UNWIND_ELF_ELF_H
#define PI_UNWIND_ELF_ELF_H

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/util.h"

struct pi_elf;

struct pi_symbol {
	const char *name; /* valid until the next call on this file */
	uint64_t address, size;
};

/* Takes over `fd`, also on failure. Separate debug files are looked for by build id and by
 * .gnu_debuglink, beside `path` and in /usr/lib/debug, all below the folder `root` ("" for
 * ours). */
PI_MUST_CHECK int pi_elf_open(int fd, const char *root, const char *path, struct pi_elf **out,
			      struct pi_err *err);

/* Opens an image in memory, such as the vDSO. Copies it. */
PI_MUST_CHECK int pi_elf_open_image(const void *image, size_t size, struct pi_elf **out,
				    struct pi_err *err);

/* Accepts NULL. */
void pi_elf_free(struct pi_elf *elf);

/* Hex digits, or "". */
const char *pi_elf_build_id(const struct pi_elf *elf);

/* Where a process starts to run this file. */
uint64_t pi_elf_entry(const struct pi_elf *elf);

/* Whether it is a program with a loader, or one at a fixed address, and not a library. */
bool pi_elf_is_program(const struct pi_elf *elf);

/* The addresses from its first executable byte to its last. False if it has none. */
bool pi_elf_code_range(const struct pi_elf *elf, uint64_t *start, uint64_t *end);

/* Whether it, or its debug file, has DWARF. */
bool pi_elf_has_debug_info(struct pi_elf *elf);

/* Whether Go's linker made it. */
bool pi_elf_is_go(const struct pi_elf *elf);

/* Whether it lists restartable sequences, as TCMalloc and librseq do. */
bool pi_elf_has_rseq(const struct pi_elf *elf);

/* The address of the first byte of an executable mapping that starts at this file offset. */
bool pi_elf_mapping_address(const struct pi_elf *elf, uint64_t offset, uint64_t *address);

/* The function that contains the address: never merely the nearest one before it. */
bool pi_elf_function_at(struct pi_elf *elf, uint64_t address, struct pi_symbol *symbol);

/* The variable that contains the address. Takes a pass over the symbols. */
bool pi_elf_variable_at(struct pi_elf *elf, uint64_t address, struct pi_symbol *symbol);

/* A defined symbol of any type by its exact name: exported ones first, then the full table. */
bool pi_elf_find_symbol(struct pi_elf *elf, const char *name, struct pi_symbol *symbol);

/* Copies out what the file loads at an address. */
bool pi_elf_read(struct pi_elf *elf, uint64_t address, void *to, size_t size);

/* The memory that it holds now, and a way to give back all that can be read again. */
size_t pi_elf_bytes(const struct pi_elf *elf);
void pi_elf_trim(struct pi_elf *elf);

#endif
