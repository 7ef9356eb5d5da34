/* compressed.h: reads the parts of an ELF file that are compressed. */
#ifndef PI_UNWIND_ELF_COMPRESSED_H
#define PI_UNWIND_ELF_COMPRESSED_H

#include "unwind/elf/layout.h"

/* The first two are the values of ch_type. */
enum pi_compression {
	PI_ZLIB = 1,
	PI_ZSTD,
	PI_XZ
};

/* Returns the size of the result, or 0 if that is damaged or does not fit. */
typedef size_t pi_decompressor(enum pi_compression how, const void *in, size_t size, void *out,
			       size_t room);

/* The command sets it. What is loaded into programs has no such libraries, and does without. */
extern pi_decompressor *pi_elf_decompressor;

/* Takes a section that begins with a compression header. Returns what the caller frees, or NULL. */
void *pi_elf_decompress(const void *section, size_t size, size_t *result_size);

/* These fill an empty layout: with only the frames, or with the file in .gnu_debugdata. */
bool pi_elf_unpack_frames(struct pi_elf_layout *from, struct pi_elf_layout *to);
bool pi_elf_unpack_debug_data(struct pi_elf_layout *from, struct pi_elf_layout *to);

#endif
