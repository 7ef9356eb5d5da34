/* debug_file.h: finds the separate file that holds what was stripped from an ELF file. */
#ifndef PI_UNWIND_ELF_DEBUG_FILE_H
#define PI_UNWIND_ELF_DEBUG_FILE_H

#include "unwind/elf/layout.h"

/* Looks where GDB does, below `root`, and accepts only a file whose build id or checksum matches.
 * `debug` is an empty layout, and stays so if there is none. */
bool pi_elf_debug_file_open(struct pi_elf_layout *stripped, const char *root, const char *path,
			    struct pi_elf_layout *debug);

/* The C library, the loader and our own. Their inlined helpers say little, and would slow the end
 * of every recording on a machine that has their debug files. */
bool pi_is_plumbing(const char *path);

#endif
