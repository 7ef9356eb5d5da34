/* The lengths of instructions, and their jumps. */
#include "classfile/code.h"

/* By opcode, twenty a line; 0 where the operands decide. */
static const char lengths[] = "11111111111111112323"
			      "32222211111111111111"
			      "11111111111111222221"
			      "11111111111111111111"
			      "11111111111111111111"
			      "11111111111111111111"
			      "11111111111131111111"
			      "11111111111113333333"
			      "33333333320011111133"
			      "33333553231133110433"
			      "55";

/* A switch's operands start at a multiple of four. */
static uint32_t operands_of_switch(uint32_t offset)
{
	return (offset + 4) & ~3u;
}

static uint64_t length_of_switch(const struct pi_code *code, uint32_t offset)
{
	uint32_t at = operands_of_switch(offset);
	bool table = code->bytes[offset] == PI_OP_TABLESWITCH;
	uint32_t head = table ? 12 : 8;

	if (at + head > code->size)
		return 0;

	int64_t first = (int32_t)pi_be32(code->bytes + at + 4);
	int64_t words = table ? (int32_t)pi_be32(code->bytes + at + 8) - first + 1 : 2 * first;
	return words < 0 ? 0 : at - offset + head + 4 * (uint64_t)words;
}

static uint64_t length_at(const struct pi_code *code, uint32_t offset)
{
	uint8_t opcode = code->bytes[offset];

	if (opcode == PI_OP_TABLESWITCH || opcode == PI_OP_LOOKUPSWITCH)
		return length_of_switch(code, offset);
	if (opcode == PI_OP_WIDE)
		return offset + 1 < code->size && code->bytes[offset + 1] == PI_OP_IINC ? 6 : 4;
	return opcode < sizeof(lengths) - 1 ? (uint64_t)(lengths[opcode] - '0') : 0;
}

void pi_code_find_instructions(struct pi_code *code)
{
	for (uint32_t offset = 0; offset < code->size; offset += code->sites[offset].length) {
		uint64_t length = length_at(code, offset);
		if (length == 0 || length > code->size - offset) {
			pi_code_refuse(code, "it has an unknown instruction");
			return;
		}
		code->sites[offset].length = (uint32_t)length;
	}
}

static int32_t moved_jump(struct pi_code *code, uint32_t offset, int32_t distance)
{
	return (int32_t)(pi_code_site(code, (int64_t)offset + distance)->label -
			 code->sites[offset].moved);
}

static void move_switch(struct pi_code *code, uint32_t offset, struct pi_buffer *out, size_t start)
{
	bool table = code->bytes[offset] == PI_OP_TABLESWITCH;
	uint32_t end = offset + code->sites[offset].length;

	pi_buffer_put(out, "\0\0\0", (start - out->count) % 4);
	for (uint32_t at = operands_of_switch(offset), word = 0; at < end; at += 4, word++) {
		int32_t value = (int32_t)pi_be32(code->bytes + at);
		bool jumps = word == 0 || (word > 2 && (table || word % 2 == 1));
		pi_emit32(out, (uint32_t)(jumps ? moved_jump(code, offset, value) : value));
	}
}

void pi_code_move_instruction(struct pi_code *code, uint32_t offset, struct pi_buffer *out,
			      size_t start)
{
	const uint8_t *at = code->bytes + offset;

	pi_emit8(out, *at);
	if (*at == PI_OP_TABLESWITCH || *at == PI_OP_LOOKUPSWITCH) {
		move_switch(code, offset, out, start);
	} else if (*at == PI_OP_GOTO_W || *at == PI_OP_JSR_W) {
		pi_emit32(out, (uint32_t)moved_jump(code, offset, (int32_t)pi_be32(at + 1)));
	} else if ((*at >= PI_OP_IFEQ && *at <= PI_OP_JSR) || *at == PI_OP_IFNULL ||
		   *at == PI_OP_IFNONNULL) {
		int32_t distance = moved_jump(code, offset, (int16_t)pi_be16(at + 1));
		if (distance != (int16_t)distance)
			pi_code_refuse(code, "a jump would be longer than 32 KB");
		pi_emit16(out, (uint32_t)distance);
	} else {
		pi_buffer_put(out, at + 1, code->sites[offset].length - 1);
	}
}
