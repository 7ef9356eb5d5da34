/*
 * The program's stack holds its own return addresses, and its flags are never touched: tests are
 * made with lea and jrcxz. A block is laid out as
 *
 *   probe   for indirect branches: on to the older block of this table entry, unless ours is meant
 *   entry   out if the thread is wanted or its chunk is full; out if the source has changed; log
 *   body    the instructions
 *   exits   for branches that are not linked yet
 */
#include "agent/itrace/translate.h"

#include <string.h>
#include <sys/mman.h>

#include "agent/itrace/emit_x86_64.h"
#include "agent/itrace/ranges.h"
#include "agent/itrace/ring.h"
#include "protocol/itrace/instruction_x86_64.h"

#define LARGEST_TRANSLATION 4096
#define TABLE_MASK 0xffff

struct source {
	uint64_t address;
	bool changes;
	uint32_t size, count;
	uint8_t bytes[PI_MAX_BLOCK_BYTES];
	struct pi_decoded decoded[PI_BLOCK_INSTRUCTIONS];
};

static void leave_by(struct emitter *e, const uint8_t *gate, uint64_t pc)
{
	set(e, RCX, pc);
	jump(e, pi_gate(e->thread, gate));
}

/* With rcx saved, and the target in it. */
static void look_up(struct emitter *e)
{
	store(e, RCX, &e->thread->pc);
	save(e, RAX);
	EMIT(e, 0x0f, 0xb7, 0xc9); /* movzx ecx, cx */
	move(e, 0x8d, RAX, e->thread->table);
	EMIT(e, 0x8b, 0x0c, 0x88);	  /* mov ecx, [rax + 4 rcx] */
	EMIT(e, REX_W, 0x8d, 0x8c, 0x08); /* lea rcx, [rax + rcx + ...] */
	emit32(e, PI_AT_CODE - PI_AT_TABLE);
	restore(e, RAX);
	EMIT(e, 0xff, 0xe1); /* jmp rcx */
}

/* The distance of a branch to the program's address, which is set later. */
static void branch_to(struct emitter *e, uint64_t target)
{
	e->exits[e->exit_count].distance = e->at;
	e->exits[e->exit_count++].target = target;
	emit32(e, 0);
}

static void jump_to(struct emitter *e, uint64_t target)
{
	EMIT(e, JUMP);
	branch_to(e, target);
}

static void emit_exits(struct emitter *e)
{
	struct pi_translated_thread *thread = e->thread;

	for (unsigned i = 0; i < e->exit_count; i++) {
		const struct pi_translation *known = pi_cache_find(thread, e->exits[i].target);
		set_distance(e->exits[i].distance, known ? thread->code + known->entry : e->at);
		if (known)
			continue;
		save(e, RCX);
		EMIT(e, 0xb9); /* mov ecx, ... */
		emit32(e, (uint32_t)(e->exits[i].distance - thread->code));
		EMIT(e, 0x89, 0x0d); /* mov [...], ecx */
		emit_distance(e, &thread->link);
		leave_by(e, pi_gate_unlinked, e->exits[i].target);
	}
}

/* Goes on if rax is `value`. */
static void expect(struct emitter *e, uint64_t value, const uint8_t *otherwise)
{
	set(e, RCX, -value);
	EMIT(e, REX_W, 0x8d, 0x0c, 0x01, JRCXZ, JUMP_LENGTH); /* lea rcx, [rcx + rax] */
	jump(e, otherwise);
}

static void emit_comparison(struct emitter *e, const struct source *source, const uint8_t *stale)
{
	save(e, RAX);
	for (uint32_t offset = 0, width; offset < source->size; offset += width) {
		/* Aligned, since the program may have turned the CPU's check on, as a JVM does. */
		for (width = 8;
		     (source->address + offset) % width || offset + width > source->size;)
			width /= 2;
		uint64_t value = 0;
		memcpy(&value, source->bytes + offset, width);
		if (width == 8 || width == 2)
			EMIT(e, width == 8 ? REX_W : 0x66);
		EMIT(e, width == 1 ? 0xa0 : 0xa1); /* mov al, ax, eax or rax, [...] */
		emit64(e, source->address + offset);
		if (width <= 2)
			EMIT(e, 0x0f, width == 1 ? 0xb6 : 0xb7, 0xc0); /* movzx eax, al or ax */
		expect(e, value, stale);
	}
	restore(e, RAX);
}

static void emit_head(struct emitter *e, const struct source *source, struct pi_translation *block)
{
	struct pi_translated_thread *thread = e->thread;
	uint32_t *bucket = &thread->table[source->address & TABLE_MASK];
	uint32_t number = (uint32_t)(block - thread->blocks);

	emit32(e, number);
	block->probe = (uint32_t)(e->at - thread->code);
	move(e, 0x8b, RAX, &thread->pc); /* look_up() has saved it */
	set(e, RCX, -source->address);
	EMIT(e, REX_W, 0x8d, 0x0c, 0x01); /* lea rcx, [rcx + rax] */
	restore(e, RAX);
	EMIT(e, JRCXZ, 0);
	uint8_t *hit = e->at;
	jump(e, thread->code + *bucket);

	uint8_t *stale = e->at;
	block->stale = (uint32_t)(stale - thread->code);
	if (source->changes) {
		restore(e, RAX);
		leave_by(e, pi_gate_stale, source->address);
	}
	uint8_t *out = e->at;
	leave_by(e, pi_gate_plain, source->address);

	block->entry = (uint32_t)(e->at - thread->code);
	save(e, RCX);
	hit[-1] = (uint8_t)(e->at - hit);
	EMIT(e, 0x8b, 0x0d); /* mov ecx, [...] */
	emit_distance(e, &thread->slot->go);
	EMIT(e, JRCXZ, (uint8_t)(out - (e->at + 2)));
	EMIT(e, 0x0f, 0xb7, 0x0d); /* movzx ecx, word [...] */
	emit_distance(e, &thread->slot->cursor);
	EMIT(e, JRCXZ, (uint8_t)(out - (e->at + 2)));
	if (source->changes)
		emit_comparison(e, source, stale);
	move(e, 0x8b, RCX, &thread->slot->cursor);
	EMIT(e, 0xc7, 0x01); /* mov dword [rcx], ... */
	emit32(e, number);
	EMIT(e, REX_W, 0x8d, 0x49, 4); /* lea rcx, [rcx + 4] */
	store(e, RCX, &thread->slot->cursor);
	restore(e, RCX);

	if (*bucket)
		memcpy(&block->older, thread->code + *bucket - sizeof(number), sizeof(number));
	*bucket = block->probe;
}

static bool is_rip_relative(const ZydisDecodedInstruction *instruction)
{
	return instruction->attributes & ZYDIS_ATTRIB_HAS_MODRM &&
	       instruction->raw.modrm.mod == 0 && instruction->raw.modrm.rm == 5 &&
	       instruction->raw.disp.size == 32;
}

/* The bit that would extend the base register. An address from rip ignores it. */
static int base_extension(const ZydisDecodedInstruction *instruction)
{
	switch (instruction->encoding) {
	case ZYDIS_INSTRUCTION_ENCODING_VEX:
		return instruction->raw.vex.size == 3 && !instruction->raw.vex.B;
	case ZYDIS_INSTRUCTION_ENCODING_EVEX:
		return !instruction->raw.evex.B;
	case ZYDIS_INSTRUCTION_ENCODING_XOP:
		return !instruction->raw.xop.B;
	default:
		return instruction->raw.rex.B;
	}
}

/* A register that can be the instruction's base, and that it does not use. */
static int spare_register(const struct pi_decoded *decoded)
{
	static const int candidates[] = { RSI, RDI, RBP, RBX };
	const ZydisDecodedInstruction *instruction = &decoded->instruction;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	unsigned used = 0, i = 0;

	ZydisDecoderDecodeOperands(&decoded->decoder, &decoded->context, instruction, operands,
				   instruction->operand_count);
	for (unsigned j = 0; j < instruction->operand_count; j++) {
		if (operands[j].type != ZYDIS_OPERAND_TYPE_REGISTER)
			continue;
		ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64,
								       operands[j].reg.value);
		if (whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15)
			used |= 1u << (whole - ZYDIS_REGISTER_RAX);
	}
	used >>= 8 * base_extension(instruction);
	while (i < PI_COUNT(candidates) - 1 && used >> candidates[i] & 1)
		i++;
	return candidates[i] + 8 * base_extension(instruction);
}

/* Each of the next three gives the register that it borrows, or -1. */
static int emit_plain(struct emitter *e, const struct pi_decoded *decoded, const uint8_t *bytes,
		      uint64_t next)
{
	const ZydisDecodedInstruction *instruction = &decoded->instruction;

	if (!is_rip_relative(instruction)) {
		emit(e, bytes, instruction->length);
		return -1;
	}

	/* The same displacement, from a register that holds what rip would be. */
	int reg = spare_register(decoded);
	save(e, reg);
	set(e, reg, next);
	uint8_t *modrm = e->at + instruction->raw.modrm.offset;
	emit(e, bytes, instruction->length);
	*modrm = (uint8_t)(0x80 | (*modrm & 0x38) | (reg & 7));
	restore(e, reg);
	return reg;
}

/* Turns an indirect call or jump into a move of its operand to rcx. */
static void load_target(struct emitter *e, const ZydisDecodedInstruction *instruction,
			const uint8_t *bytes, uint64_t next)
{
	uint8_t modrm = instruction->raw.modrm.offset;
	bool relative = is_rip_relative(instruction);

	save(e, RCX);
	if (relative)
		set(e, RCX, next);
	if (instruction->attributes & ZYDIS_ATTRIB_HAS_SEGMENT_FS)
		EMIT(e, 0x64);
	if (instruction->attributes & ZYDIS_ATTRIB_HAS_SEGMENT_GS)
		EMIT(e, 0x65);
	if (instruction->address_width == 32)
		EMIT(e, 0x67);
	if (relative)
		EMIT(e, REX_W, 0x8b, 0x80 | RCX << 3 | RCX);
	else
		EMIT(e, REX_W | instruction->raw.rex.X << 1 | instruction->raw.rex.B, 0x8b,
		     (bytes[modrm] & 0xc7) | RCX << 3);
	emit(e, bytes + modrm + 1, instruction->length - modrm - 1u);
}

static int emit_call(struct emitter *e, const ZydisDecodedInstruction *instruction,
		     const uint8_t *bytes, uint64_t next)
{
	bool direct = instruction->raw.imm[0].is_relative;

	if (!direct)
		load_target(e, instruction, bytes, next);
	EMIT(e, 0xff, 0x35); /* push [...] */
	uint8_t *distance = e->at;
	emit32(e, 0);
	if (direct)
		jump_to(e, next + instruction->raw.imm[0].value.u);
	else
		look_up(e);
	e->at += -(uintptr_t)e->at % sizeof(next);
	set_distance(distance, e->at);
	emit64(e, next);
	return direct ? -1 : RCX;
}

static void emit_jump(struct emitter *e, const ZydisDecodedInstruction *instruction,
		      const uint8_t *bytes, uint64_t next)
{
	uint64_t target = next + instruction->raw.imm[0].value.u;

	if (instruction->mnemonic == ZYDIS_MNEMONIC_JMP) {
		jump_to(e, target);
	} else if (instruction->opcode >= 0xe0) {
		/* loop and jrcxz have no long form. */
		emit(e, bytes, instruction->length - 1u);
		EMIT(e, JUMP_LENGTH);
		jump_to(e, next);
		jump_to(e, target);
	} else {
		EMIT(e, 0x0f, 0x80 | (instruction->opcode & 0xf));
		branch_to(e, target);
		jump_to(e, next);
	}
}

static int emit_instruction(struct emitter *e, const struct pi_decoded *decoded,
			    const uint8_t *bytes, uint64_t next)
{
	const ZydisDecodedInstruction *instruction = &decoded->instruction;

	switch (pi_instruction_end(instruction)) {
	case PI_END_CALL:
		return emit_call(e, instruction, bytes, next);
	case PI_END_RETURN:
		save(e, RCX);
		EMIT(e, 0x59); /* pop rcx */
		if (instruction->raw.imm[0].size) {
			EMIT(e, REX_W, 0x8d, 0xa4, 0x24); /* lea rsp, [rsp + ...] */
			emit32(e, (uint16_t)instruction->raw.imm[0].value.u);
		}
		look_up(e);
		return RCX;
	case PI_END_JUMP:
		emit_jump(e, instruction, bytes, next);
		return -1;
	case PI_END_INDIRECT:
		load_target(e, instruction, bytes, next);
		look_up(e);
		return RCX;
	case PI_END_SYSCALL:
		save(e, RCX);
		leave_by(e, pi_gate_before_syscall, next);
		return -1;
	default:
		return emit_plain(e, decoded, bytes, next);
	}
}

static bool is_known(const ZydisDecodedInstruction *instruction)
{
	switch (pi_instruction_end(instruction)) {
	case PI_END_OTHER:
		return true;
	case PI_END_SYSCALL:
		return instruction->mnemonic == ZYDIS_MNEMONIC_SYSCALL &&
		       instruction->length == PI_SYSCALL_LENGTH;
	default:
		/* CPUs differ in what an operand-size prefix does to a branch. */
		return (instruction->meta.branch_type == ZYDIS_BRANCH_TYPE_SHORT ||
			instruction->meta.branch_type == ZYDIS_BRANCH_TYPE_NEAR) &&
		       instruction->mnemonic != ZYDIS_MNEMONIC_XBEGIN &&
		       (!(instruction->attributes & ZYDIS_ATTRIB_HAS_OPERANDSIZE) ||
			instruction->raw.rex.W);
	}
}

/* Works on a copy, since another thread may be patching the code. */
static void read_source(struct source *source, const struct pi_mapped_range *range)
{
	uint64_t page_left = PI_ITRACE_PAGE - source->address % PI_ITRACE_PAGE;
	uint64_t most = PI_MIN(range->end - source->address, sizeof(source->bytes));
	uint64_t copied = PI_MIN(most, page_left);

	memcpy(source->bytes, pi_pointer(source->address), copied);
	while (source->count < PI_BLOCK_INSTRUCTIONS) {
		struct pi_decoded *decoded = &source->decoded[source->count];
		const ZydisDecodedInstruction *instruction = &decoded->instruction;
		if (!pi_instruction_decode(decoded, source->bytes + source->size,
					   copied - source->size)) {
			/* The next page is touched only when the program is about to. */
			if (copied == most || source->count > 0)
				break;
			memcpy(source->bytes, pi_pointer(source->address), copied = most);
			continue;
		}
		if (!is_known(instruction))
			break;
		source->size += instruction->length;
		source->count++;
		if (pi_instruction_end(instruction) != PI_END_OTHER)
			break;
		/* It may have written to the instructions after it. */
		if (source->changes && is_rip_relative(instruction) &&
		    (uint64_t)instruction->raw.disp.value < PI_MAX_BLOCK_BYTES)
			break;
	}
}

const struct pi_translation *pi_translate(struct pi_translated_thread *thread, uint64_t address)
{
	const struct pi_mapped_range *range = pi_range_at(thread, address);

	if (!range)
		return NULL;

	struct source source = { .address = address, .changes = range->changes };
	read_source(&source, range);
	if (source.count == 0)
		return NULL;

	struct pi_translation *block = &thread->blocks[++thread->block_count];
	struct emitter e = { thread, thread->code + thread->code_used, .exit_count = 0 };
	*block = (struct pi_translation){ .address = address, .count = source.count };
	emit_head(&e, &source, block);

	const uint8_t *entry = thread->code + block->entry;
	for (uint32_t i = 0, offset = 0; i < source.count; i++) {
		struct pi_translated_place *place = &block->places[i];
		place->code = (uint16_t)(e.at - entry);
		place->source = (uint8_t)offset;
		offset += source.decoded[i].instruction.length;
		place->borrowed = (int8_t)emit_instruction(
			&e, &source.decoded[i], source.bytes + place->source, address + offset);
	}
	block->places[source.count] =
		(struct pi_translated_place){ (uint16_t)(e.at - entry), (uint8_t)source.size, -1 };
	if (pi_instruction_end(&source.decoded[source.count - 1].instruction) == PI_END_OTHER)
		jump_to(&e, address + source.size);
	emit_exits(&e);
	thread->code_used = (uint32_t)(e.at - thread->code);
	pi_ring_define(thread, thread->block_count, address, source.bytes, source.size);
	return block;
}

void pi_cache_forget(struct pi_translated_thread *thread)
{
	pi_syscall(SYS_madvise, thread->table, PI_AT_CODE - PI_AT_TABLE, MADV_DONTNEED);
	/* madvise() leaves locked memory as it is. */
	for (uint32_t i = 1; i <= thread->block_count; i++)
		thread->table[thread->blocks[i].address & TABLE_MASK] = 0;
	thread->block_count = thread->range_count = 0;
	thread->code_used = PI_ITRACE_PAGE;
	pi_ring_put(thread, PI_WORD_FORGET);
}

bool pi_cache_is_full(const struct pi_translated_thread *thread)
{
	return thread->block_count + 1 >= PI_STEPPED_BLOCK ||
	       thread->range_count == PI_MAX_RANGES ||
	       thread->code_used + LARGEST_TRANSLATION > PI_AT_BLOCKS - PI_AT_CODE;
}

const struct pi_translation *pi_cache_find(const struct pi_translated_thread *thread,
					   uint64_t address)
{
	uint32_t probe = thread->table[address & TABLE_MASK], number = 0;

	if (probe)
		memcpy(&number, thread->code + probe - sizeof(number), sizeof(number));
	while (number && thread->blocks[number].address != address)
		number = thread->blocks[number].older;
	return number ? &thread->blocks[number] : NULL;
}

const struct pi_translation *pi_cache_holder(const struct pi_translated_thread *thread,
					     uint64_t offset)
{
	uint32_t low = 0, high = thread->block_count;

	if (offset >= thread->code_used)
		return NULL;
	while (low < high) {
		uint32_t middle = (low + high + 1) / 2;
		if (thread->blocks[middle].probe <= offset)
			low = middle;
		else
			high = middle - 1;
	}
	return low ? &thread->blocks[low] : NULL;
}

void pi_cache_link(struct pi_translated_thread *thread, uint32_t link,
		   const struct pi_translation *block)
{
	set_distance(thread->code + link, thread->code + block->entry);
}

void pi_cache_retire(struct pi_translated_thread *thread, const struct pi_translation *block)
{
	struct emitter e = { thread, thread->code + block->entry, .exit_count = 0 };

	/* The head of a block that checks its source is longer than this. */
	save(&e, RCX);
	set(&e, RCX, block->address);
	look_up(&e);
}
