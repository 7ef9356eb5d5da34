#include "record/itrace/blocks.h"

#include <stdio.h>

#include "base/hash.h"
#include "base/machine.h"
#include "unwind/hotspot/sites.h"
#include "unwind/symbols/demangle.h"

#define NAME_SIZE 2048

/* More levels of inlining than this are left out. */
#define MOST_FRAMES 1024

static void reverse(uint32_t *frames, size_t count)
{
	for (size_t i = 0; i < count / 2; i++) {
		uint32_t inner = frames[i];
		frames[i] = frames[count - 1 - i];
		frames[count - 1 - i] = inner;
	}
}

/* Appends the frames of an instruction, outermost first. Returns its offset in its function. */
static uint32_t name_instruction(struct pi_blocks *blocks, struct pi_process *process, uint64_t pc)
{
	static const struct pi_stack no_stack;
	pi_frame_list *frames = &blocks->frames;
	struct pi_walk walk = { &no_stack, .interrupted = true, .frames = frames };
	size_t first = frames->count;

	struct pi_hotspot *jvm =
		pi_process_is_runtime_code(process, pc) ? pi_hotspot_of(process) : NULL;
	struct pi_site *site = jvm ? pi_site_at(jvm, pc, true) : NULL;
	const struct pi_mapping *mapping = jvm ? NULL : pi_process_mapping_at(process, pc);
	if (site) {
		pi_site_add_frames(jvm, site, pc, &walk);
	} else if (mapping && mapping->module && mapping->module->elf) {
		const struct pi_native_site *native =
			pi_modules_site(process->modules, mapping->module, pc - mapping->bias);
		pi_walk_add(&walk, native ? native->frame : 0);
	} else {
		walk.regs.r[PI_PC] = pc;
		pi_unwind(process, &walk.regs, &no_stack, frames);
	}
	if (frames->count == first) {
		struct pi_frame unknown = { .function = pi_names_add_function(
						    blocks->names, (struct pi_function){ 0 }) };
		if (!pi_walk_add(&walk, pi_names_add_frame(blocks->names, unknown)))
			return 0;
	}
	reverse(frames->items + first, frames->count - first);
	frames->count = PI_MIN(frames->count, first + MOST_FRAMES);
	if (!site)
		return pi_names_frame(blocks->names, frames->items[first])->position;

	uint64_t entry =
		site->blob->kind == PI_BLOB_METHOD ? site->blob->verified_entry : site->blob->code;
	return pc > entry ? (uint32_t)(pc - entry) : 0;
}

/* A native name stays mangled. */
static const char *full_name(const struct pi_names *names, uint32_t id, char buffer[NAME_SIZE])
{
	const struct pi_function *function = pi_names_function(names, id);
	const char *name = pi_names_string(names, function->name);

	if (!function->owner)
		return name;
	snprintf(buffer, NAME_SIZE, "%s.%s", pi_names_string(names, function->owner), name);
	return buffer;
}

/* A Java method's package may be left out. */
static bool opens_window(const struct pi_blocks *blocks, const struct pi_code_block *block)
{
	char buffer[NAME_SIZE];

	if (!blocks->window || block->offset != 0)
		return false;

	const char *name = full_name(blocks->names, block->function, buffer);
	size_t length = strlen(name), wanted = strlen(blocks->window);
	if (strcmp(name, blocks->window) == 0)
		return true;
	if (block->kind == PI_FUNCTION_JAVA)
		return length > wanted && name[length - wanted - 1] == '.' &&
		       strcmp(name + length - wanted, blocks->window) == 0;
	return pi_demangle(name, buffer, sizeof(buffer)) && strcmp(buffer, blocks->window) == 0;
}

static void *keep(struct pi_blocks *blocks, const void *bytes, size_t size)
{
	void *copy = pi_arena_alloc(&blocks->arena, size);

	return copy ? memcpy(copy, bytes, size) : NULL;
}

/* The same bytes at the same address may be another method's by now. */
static struct pi_map_slot *slot_of(struct pi_blocks *blocks, uint64_t address, const uint8_t *bytes,
				   size_t size, uint32_t frame)
{
	return pi_map_put(&blocks->by_hash,
			  pi_hash_bytes(bytes, size, pi_hash_mix(address, frame)) | 1);
}

struct pi_named_block *pi_blocks_add(struct pi_blocks *blocks, struct pi_process *process,
				     uint64_t address, const uint8_t *bytes, size_t size)
{
	struct pi_named_block named = { .block = { .address = address, .size = (uint8_t)size } };
	struct pi_code_block *block = &named.block;
	pi_frame_list *frames = &blocks->frames;
	uint8_t lengths[PI_BLOCK_INSTRUCTIONS];

	frames->count = 0;
	block->offset = name_instruction(blocks, process, address);
	if (frames->count == 0 || size == 0 || size > PI_MAX_BLOCK_BYTES)
		return NULL;

	struct pi_map_slot *slot = slot_of(blocks, address, bytes, size, frames->items[0]);
	if (!slot || slot->pointer)
		return slot ? slot->pointer : NULL;
	for (size_t done = 0; done < size; done += lengths[block->count - 1]) {
		struct pi_instruction_shape shape = pi_instruction_shape(bytes + done, size - done);
		if (block->count == PI_BLOCK_INSTRUCTIONS)
			return NULL;
		if (done > 0)
			name_instruction(blocks, process, address + done);
		if (frames->count == named.first_frame[block->count])
			return NULL;
		lengths[block->count++] = shape.length ?: (uint8_t)(size - done);
		named.first_frame[block->count] = (uint16_t)frames->count;
		block->end = shape.end;
	}
	block->function = pi_names_frame(blocks->names, frames->items[0])->function;
	block->kind = pi_names_function(blocks->names, block->function)->kind;
	block->bytes = keep(blocks, bytes, size);
	block->lengths = keep(blocks, lengths, block->count);
	named.frames = keep(blocks, frames->items, frames->count * sizeof(*frames->items));
	named.opens_window = opens_window(blocks, block);
	if (block->bytes && block->lengths && named.frames)
		slot->pointer = keep(blocks, &named, sizeof(named));
	return slot->pointer;
}

struct pi_named_block *pi_blocks_shorten(struct pi_blocks *blocks,
					 const struct pi_named_block *whole, unsigned count)
{
	struct pi_named_block part = *whole;
	struct pi_code_block *block = &part.block;

	block->number = block->size = 0;
	block->end = PI_END_OTHER;
	for (block->count = 0; block->count < count; block->count++)
		block->size += block->lengths[block->count];

	struct pi_map_slot *slot =
		slot_of(blocks, block->address, block->bytes, block->size, part.frames[0]);
	if (slot && !slot->pointer)
		slot->pointer = keep(blocks, &part, sizeof(part));
	return slot ? slot->pointer : NULL;
}

bool pi_blocks_store(struct pi_blocks *blocks, struct pi_named_block *named,
		     struct pi_writer *writer, uint64_t time_ns)
{
	const struct pi_names *names = blocks->names;
	struct pi_code_block *block = &named->block;
	const struct pi_function *function = pi_names_function(names, block->function);
	const struct pi_module *module = pi_names_module(names, function->module);
	unsigned line_count = block->kind == PI_FUNCTION_JAVA ? block->count : 0;
	uint32_t lines[PI_BLOCK_INSTRUCTIONS] = { 0 };
	uint8_t packed[PI_BLOCK_INSTRUCTIONS * 5];
	char buffer[NAME_SIZE];

	if (!pi_branch_define(&blocks->codec, PI_FIRST_BLOCK + blocks->numbered, block->end))
		return false;
	block->number = PI_FIRST_BLOCK + blocks->numbered++;
	for (unsigned i = 0; i < line_count; i++)
		lines[i] = pi_names_frame(names, named->frames[named->first_frame[i]])->position;

	struct pi_block_record record = {
		.number = block->number,
		.end = block->end,
		.kind = block->kind,
		.machine = PI_MACHINE,
		.address = block->address,
		.start = function->address,
		.offset = block->offset,
		.function = full_name(names, block->function, buffer),
		.module = pi_names_string(names, module->path),
		.build_id = pi_names_string(names, module->build_id),
		.data = { block->bytes, block->size },
		.lengths = { block->lengths, block->count },
		.lines = { packed, pi_branch_pack_lines(lines, line_count, packed) },
	};
	pi_writer_add(writer, &(struct pi_record){ PI_RECORD_BLOCK, time_ns, .block = record });
	return true;
}

void pi_blocks_clear(struct pi_blocks *blocks)
{
	pi_map_clear(&blocks->by_hash);
	pi_arena_clear(&blocks->arena);
	pi_branch_codec_clear(&blocks->codec);
	free(blocks->frames.items);
}
