#include "protocol/itrace/instruction_x86_64.h"

bool pi_instruction_decode(struct pi_decoded *decoded, const uint8_t *bytes, size_t size)
{
	ZydisDecoderInit(&decoded->decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	return ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoded->decoder, &decoded->context,
							  bytes, size, &decoded->instruction));
}

enum pi_block_end pi_instruction_end(const ZydisDecodedInstruction *instruction)
{
	/* Zydis counts the instructions of transactions as branches too. */
	if (instruction->meta.isa_ext == ZYDIS_ISA_EXT_RTM &&
	    instruction->mnemonic != ZYDIS_MNEMONIC_XBEGIN)
		return PI_END_OTHER;
	switch (instruction->meta.category) {
	case ZYDIS_CATEGORY_CALL:
		return PI_END_CALL;
	case ZYDIS_CATEGORY_RET:
		return instruction->meta.branch_type == ZYDIS_BRANCH_TYPE_NEAR ? PI_END_RETURN
									       : PI_END_INDIRECT;
	case ZYDIS_CATEGORY_COND_BR:
		return PI_END_JUMP;
	case ZYDIS_CATEGORY_UNCOND_BR:
		return instruction->raw.imm[0].is_relative ? PI_END_JUMP : PI_END_INDIRECT;
	case ZYDIS_CATEGORY_SYSCALL:
		return PI_END_SYSCALL;
	default:
		return PI_END_OTHER;
	}
}

struct pi_instruction_shape pi_instruction_shape(const uint8_t *bytes, size_t size)
{
	struct pi_decoded decoded;
	const ZydisDecodedInstruction *instruction = &decoded.instruction;

	if (!pi_instruction_decode(&decoded, bytes, size))
		return (struct pi_instruction_shape){ 0 };
	return (struct pi_instruction_shape){
		.length = instruction->length,
		.end = pi_instruction_end(instruction),
		.repeats = instruction->attributes &
			   (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE),
		.pushes_flags = instruction->mnemonic == ZYDIS_MNEMONIC_PUSHFQ,
	};
}
