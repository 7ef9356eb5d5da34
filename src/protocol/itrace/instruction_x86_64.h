/* instruction_x86_64.h: what the translator needs of an instruction besides its shape. */
#ifndef PI_PROTOCOL_ITRACE_INSTRUCTION_X86_64_H
#define PI_PROTOCOL_ITRACE_INSTRUCTION_X86_64_H

#include <Zydis/Zydis.h>

#include "protocol/itrace/instruction.h"

struct pi_decoded {
	ZydisDecoder decoder;
	ZydisDecoderContext context;
	ZydisDecodedInstruction instruction;
};

bool pi_instruction_decode(struct pi_decoded *decoded, const uint8_t *bytes, size_t size);

enum pi_block_end pi_instruction_end(const ZydisDecodedInstruction *instruction);

#endif
