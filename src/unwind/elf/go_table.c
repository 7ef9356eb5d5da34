#include "unwind/elf/go_table.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define MODULE_TEXT_WORD 22
#define LONGEST_PC_TABLE (64 << 10)

/* It begins a stack, or switches to another. */
#define TOP_FRAME_OR_SP_WRITE 3

struct header {
	uint32_t magic;
	uint8_t padding[2], quantum, word_size;
	uint64_t function_count, file_count, text;
	uint64_t names, units, files, pc_tables, functions; /* offsets */
};

struct entry {
	uint32_t start, record;
};

struct record {
	uint32_t start, name, arguments, defer, sp_table, file_table, line_table, table_count, unit;
	uint8_t rest[8];
};

static bool read_at(struct pi_elf_layout *layout, uint64_t offset, void *to, size_t size)
{
	struct pi_cursor bytes =
		pi_elf_part_cursor(layout, &layout->parts[PI_ELF_GO_TABLE], offset, size);

	return !bytes.failed && memcpy(to, bytes.at, size);
}

/* The table is pairs of a change of the value, from -1 on, and a step of the pc. */
static bool has_no_frame(struct pi_elf_layout *layout, const struct header *header, uint32_t table,
			 uint64_t offset)
{
	const struct pi_elf_part *part = &layout->parts[PI_ELF_GO_TABLE];
	uint64_t start = PI_MIN(header->pc_tables + table, part->size), value = UINT64_MAX;
	struct pi_cursor pairs = pi_elf_part_cursor(layout, part, start,
						    PI_MIN(part->size - start, LONGEST_PC_TABLE));

	for (uint64_t end = 0; table && end <= offset;) {
		uint64_t change = pi_cursor_varint(&pairs);

		if (pairs.failed || (change == 0 && end > 0))
			return false;
		value += change >> 1 ^ (0 - (change & 1));
		end += pi_cursor_varint(&pairs) * header->quantum;
	}
	return value == 0;
}

bool pi_go_table_find(struct pi_elf_layout *layout, uint64_t address,
		      struct pi_go_function *function)
{
	struct entry pair[2];
	struct header header;
	struct record record;

	if (!read_at(layout, 0, &header, sizeof(header)) ||
	    (header.magic != MAGIC_1_18 && header.magic != MAGIC_1_20) ||
	    (!header.text &&
	     !pi_elf_part_entry(layout, &layout->parts[PI_ELF_GO_MODULE], MODULE_TEXT_WORD,
				&header.text, sizeof(header.text))))
		return false;

	/* One more entry holds the end of the last function. */
	uint64_t offset = address - header.text, low = 0,
		 high = PI_MIN(header.function_count, UINT32_MAX);
	for (;;) {
		uint64_t middle = (low + high) / 2;

		if (low == high ||
		    !read_at(layout, header.functions + middle * sizeof(*pair), pair, sizeof(pair)))
			return false;
		if (offset < pair[0].start)
			high = middle;
		else if (offset >= pair[1].start)
			low = middle + 1;
		else
			break;
	}
	if (!read_at(layout, header.functions + pair->record, &record, sizeof(record)))
		return false;
	function->symbol =
		(struct pi_symbol){ pi_elf_part_string(layout, &layout->parts[PI_ELF_GO_TABLE],
						       header.names + record.name),
				    header.text + pair->start, pair[1].start - pair->start };
	function->is_frameless =
		!(record.rest[header.magic == MAGIC_1_18 ? 1 : 5] & TOP_FRAME_OR_SP_WRITE) &&
		has_no_frame(layout, &header, record.sp_table, offset - pair->start);
	return function->symbol.name != NULL;
}
