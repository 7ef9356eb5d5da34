/* decompress.h: the decompressors that ELF files need. */
#ifndef PI_READ_SYMBOLS_DECOMPRESS_H
#define PI_READ_SYMBOLS_DECOMPRESS_H

#include "unwind/elf/compressed.h"

pi_decompressor pi_decompress;

#endif
