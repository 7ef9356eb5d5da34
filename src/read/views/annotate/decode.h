/* decode.h: machine code as text. Any bytes may be passed. */
#ifndef PI_READ_VIEWS_ANNOTATE_DECODE_H
#define PI_READ_VIEWS_ANNOTATE_DECODE_H

#include <stddef.h>
#include <stdint.h>

struct pi_instruction {
	size_t length;	 /* at least 1 */
	uint64_t target; /* of a direct jump or call, or 0 */
	char text[128];	 /* for what is no instruction, its bytes as data */
};

/* NULL if code for this CPU, by its ELF number, is disassembled; else a sentence. */
const char *pi_decode_why_not(uint32_t machine);

/* Decodes the first of `size` bytes, which is at least 1, as if they were at `address`. */
void pi_decode(uint32_t machine, const uint8_t *bytes, size_t size, uint64_t address,
	       struct pi_instruction *instruction);

#endif
