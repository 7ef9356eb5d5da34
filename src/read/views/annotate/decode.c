#include "read/views/annotate/decode.h"

#include <elf.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/util.h"

#ifdef PI_HAVE_ZYDIS
#include <Zydis/Zydis.h>

static bool make_formatter(ZydisFormatter *formatter)
{
	static const struct {
		ZydisFormatterProperty property;
		ZyanUPointer value;
	} settings[] = {
		{ ZYDIS_FORMATTER_PROP_FORCE_SIZE, ZYAN_TRUE },
		{ ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE },
		{ ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_PADDING_DISABLED },
		{ ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_PADDING_DISABLED },
		{ ZYDIS_FORMATTER_PROP_IMM_PADDING, ZYDIS_PADDING_DISABLED },
	};
	bool made = ZYAN_SUCCESS(ZydisFormatterInit(formatter, ZYDIS_FORMATTER_STYLE_INTEL));

	for (size_t i = 0; made && i < sizeof(settings) / sizeof(*settings); i++)
		made = ZYAN_SUCCESS(ZydisFormatterSetProperty(formatter, settings[i].property,
							      settings[i].value));
	return made;
}

static bool decode_x86_64(const uint8_t *bytes, size_t size, uint64_t address,
			  struct pi_instruction *instruction)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecodedInstruction decoded;
	ZydisFormatter formatter;
	ZydisDecoder decoder;

	if (!ZYAN_SUCCESS(
		    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64)) ||
	    !ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, size, &decoded, operands)) ||
	    !make_formatter(&formatter) ||
	    !ZYAN_SUCCESS(ZydisFormatterFormatInstruction(
		    &formatter, &decoded, operands, decoded.operand_count_visible,
		    instruction->text, sizeof(instruction->text), address, NULL)))
		return false;
	instruction->length = decoded.length;
	if (decoded.raw.imm[0].is_relative)
		instruction->target = address + decoded.length + decoded.raw.imm[0].value.u;
	return true;
}
#endif

const char *pi_decode_why_not(uint32_t machine)
{
	if (machine != EM_X86_64)
		return "Only x86-64 code is disassembled, so this shows as numbers.";
#ifdef PI_HAVE_ZYDIS
	return NULL;
#else
	return "This pinspect was built without Zydis, so the code shows as numbers.";
#endif
}

void pi_decode(uint32_t machine, const uint8_t *bytes, size_t size, uint64_t address PI_UNUSED,
	       struct pi_instruction *instruction)
{
	uint32_t word = bytes[0];

	instruction->target = 0;
#ifdef PI_HAVE_ZYDIS
	if (machine == EM_X86_64 && decode_x86_64(bytes, size, address, instruction))
		return;
#endif
	bool is_word = machine == EM_AARCH64 && size >= sizeof(word);
	instruction->length = is_word ? sizeof(word) : 1;
	memcpy(&word, bytes, instruction->length);
	snprintf(instruction->text, sizeof(instruction->text),
		 is_word ? ".inst 0x%08" PRIx32 : ".byte 0x%02" PRIx32, word);
}
