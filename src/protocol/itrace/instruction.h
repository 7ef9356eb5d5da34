/* instruction.h: how both engines cut machine code into instructions and blocks. */
#ifndef PI_PROTOCOL_ITRACE_INSTRUCTION_H
#define PI_PROTOCOL_ITRACE_INSTRUCTION_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "format/record.h"

#define PI_LONGEST_INSTRUCTION 15

/* So many of any length fit in PI_MAX_BLOCK_BYTES. */
#define PI_BLOCK_INSTRUCTIONS 17

struct pi_instruction_shape {
	uint8_t length; /* 0 if the bytes are no whole instruction */
	uint8_t end;	/* enum pi_block_end; any but PI_END_OTHER ends a block */
	bool repeats;	/* stepping stops at it once for each element */
	bool pushes_flags;
};

struct pi_instruction_shape pi_instruction_shape(const uint8_t *bytes, size_t size);

#endif
