#include "unwind/elf/frames.h"

#define MAX_RECORD (4U << 20)

enum {
	PE_ABSPTR = 0x00,
	PE_ULEB128 = 0x01,
	PE_UDATA2 = 0x02,
	PE_UDATA4 = 0x03,
	PE_UDATA8 = 0x04,
	PE_SLEB128 = 0x09,
	PE_SDATA2 = 0x0a,
	PE_SDATA4 = 0x0b,
	PE_SDATA8 = 0x0c,
	PE_FORMAT_MASK = 0x0f,
	PE_PCREL = 0x10,
	PE_DATAREL = 0x30,
	PE_OMIT = 0xff,
};

/* The two offsets count from the start of .eh_frame_hdr. */
struct table_entry {
	int32_t start, fde;
};

/* What CIEs and FDEs have in common. Offsets are in the section. */
struct record {
	bool is_cie;
	uint64_t cie_offset, end_offset;
	struct pi_cursor body;
};

static uint64_t read_number(struct pi_cursor *cursor, uint8_t encoding)
{
	switch (encoding & PE_FORMAT_MASK) {
	case PE_ABSPTR:
	case PE_UDATA8:
	case PE_SDATA8:
		return pi_cursor_fixed(cursor, 8);
	case PE_UDATA2:
		return pi_cursor_fixed(cursor, 2);
	case PE_UDATA4:
		return pi_cursor_fixed(cursor, 4);
	case PE_SDATA2:
		return (uint64_t)pi_cursor_signed(cursor, 2);
	case PE_SDATA4:
		return (uint64_t)pi_cursor_signed(cursor, 4);
	case PE_ULEB128:
		return pi_cursor_varint(cursor);
	case PE_SLEB128:
		return (uint64_t)pi_cursor_signed_varint(cursor);
	default:
		pi_cursor_fail(cursor);
		return 0;
	}
}

uint64_t pi_read_encoded(struct pi_cursor *cursor, uint8_t encoding, uint64_t end_address)
{
	uint64_t here = end_address - cursor->left;
	uint64_t number = read_number(cursor, encoding);

	if ((encoding & ~PE_FORMAT_MASK) == PE_PCREL)
		return here + number;
	if (encoding & ~PE_FORMAT_MASK)
		pi_cursor_fail(cursor);
	return number;
}

static bool read_record(struct pi_elf_frames *frames, uint64_t offset, struct record *record)
{
	struct pi_cursor head = pi_elf_part_cursor(frames->layout, &frames->section, offset, 4);
	uint64_t length = pi_cursor_fixed(&head, 4);
	size_t id_size = 4;

	offset += 4;
	if (length == UINT32_MAX) {
		head = pi_elf_part_cursor(frames->layout, &frames->section, offset, 8);
		length = pi_cursor_fixed(&head, 8);
		offset += 8;
		id_size = frames->is_debug_frame ? 8 : 4;
	}
	if (length > MAX_RECORD)
		return false;
	record->body = pi_elf_part_cursor(frames->layout, &frames->section, offset, length);
	record->end_offset = offset + length;

	uint64_t id = id_size == 8 ? pi_cursor_fixed(&record->body, 8)
				   : pi_cursor_fixed(&record->body, 4);
	if (frames->is_debug_frame) {
		record->is_cie = id == (id_size == 8 ? UINT64_MAX : UINT32_MAX);
		record->cie_offset = id;
	} else {
		record->is_cie = id == 0;
		record->cie_offset = offset - id;
	}
	return !record->body.failed;
}

static bool read_augmentation(struct pi_cursor *body, const char *letters, struct pi_cie *cie)
{
	if (letters[0] != 'z')
		return letters[0] == '\0';

	uint64_t size = pi_cursor_varint(body);
	struct pi_cursor data = pi_cursor(pi_cursor_take(body, size), size);
	if (body->failed)
		return false;
	cie->has_augmentation_data = true;
	for (letters++; *letters; letters++) {
		switch (*letters) {
		case 'R':
			cie->pointer_encoding = pi_cursor_u8(&data);
			break;
		case 'S':
			cie->signal_frame = true;
			break;
		case 'L': /* the encoding of exception tables */
			pi_cursor_u8(&data);
			break;
		case 'P': /* the personality routine */
			read_number(&data, pi_cursor_u8(&data));
			break;
		case 'B': /* aarch64: the key that signs return addresses */
		case 'G': /* aarch64: tagged stack memory */
			break;
		default:
			return false;
		}
	}
	return !data.failed;
}

static bool read_cie(struct pi_elf_frames *frames, uint64_t offset, struct pi_cie *cie)
{
	struct record record;

	if (!read_record(frames, offset, &record) || !record.is_cie)
		return false;

	struct pi_cursor *body = &record.body;
	uint8_t version = pi_cursor_u8(body);
	const char *letters = (const char *)body->at;
	pi_cursor_take(body, strnlen(letters, body->left) + 1);
	if (version != 1 && version != 3 && version != 4)
		return false;
	/* Version 4 states the size of an address and of a segment selector. */
	if (version == 4 && (pi_cursor_u8(body) != sizeof(uint64_t) || pi_cursor_u8(body) != 0))
		return false;

	*cie = (struct pi_cie){ .pointer_encoding = PE_ABSPTR };
	cie->code_factor = pi_cursor_varint(body);
	cie->data_factor = pi_cursor_signed_varint(body);
	cie->return_column = version == 1 ? pi_cursor_u8(body) : pi_cursor_varint(body);
	if (body->failed || !read_augmentation(body, letters, cie))
		return false;
	cie->instructions = *body;
	return true;
}

static bool read_fde(struct pi_elf_frames *frames, const struct record *record, struct pi_fde *fde)
{
	struct pi_cursor body = record->body;

	if (record->is_cie)
		return false;
	if (!frames->last.valid || frames->last.offset != record->cie_offset) {
		frames->last.offset = record->cie_offset;
		frames->last.valid = read_cie(frames, record->cie_offset, &frames->last.cie);
		if (!frames->last.valid)
			return false;
	}
	fde->cie = frames->last.cie;
	fde->end_address = frames->section.address + record->end_offset;
	fde->start = pi_read_encoded(&body, fde->cie.pointer_encoding, fde->end_address);
	fde->end = fde->start + read_number(&body, fde->cie.pointer_encoding);
	if (fde->cie.has_augmentation_data)
		pi_cursor_take(&body, pi_cursor_varint(&body));
	fde->instructions = body;
	return !body.failed;
}

static void read_header(struct pi_elf_frames *frames)
{
	const struct pi_elf_part *header = &frames->layout->parts[PI_ELF_EH_FRAME_HDR];
	uint64_t size = PI_MIN(header->size, 32);
	struct pi_cursor cursor = pi_elf_part_cursor(frames->layout, header, 0, size);
	uint8_t version = pi_cursor_u8(&cursor);
	uint8_t section_encoding = pi_cursor_u8(&cursor);
	uint8_t count_encoding = pi_cursor_u8(&cursor);
	uint8_t table_encoding = pi_cursor_u8(&cursor);
	uint64_t address = pi_read_encoded(&cursor, section_encoding, header->address + size);

	if (cursor.failed || version != 1)
		return;
	if (frames->section.size == 0)
		frames->section = pi_elf_layout_part_at(frames->layout, address);
	if (count_encoding == PE_OMIT || table_encoding != (PE_DATAREL | PE_SDATA4))
		return;

	uint64_t count = read_number(&cursor, count_encoding);
	uint64_t used = size - cursor.left;
	if (!cursor.failed && count <= (header->size - used) / sizeof(struct table_entry))
		frames->sorted = (struct pi_elf_part){ header->offset + used,
						       count * sizeof(struct table_entry),
						       header->address, false };
}

static void build_index(struct pi_elf_frames *frames)
{
	struct record record;
	struct pi_fde fde;

	pi_ranges_init(&frames->index, frames->layout->code_start, frames->layout->code_end, 0);
	for (uint64_t offset = 0; offset <= UINT32_MAX && read_record(frames, offset, &record);
	     offset = record.end_offset)
		if (read_fde(frames, &record, &fde))
			pi_ranges_add(&frames->index, fde.start, fde.end - fde.start,
				      (uint32_t)offset, 0);
	pi_ranges_finish(&frames->index);
}

/* These two give the offset of the only FDE that can hold the address, or UINT64_MAX. */
static uint64_t search_table(struct pi_elf_frames *frames, uint64_t address)
{
	const struct pi_elf_part *table = &frames->sorted;
	int64_t wanted = (int64_t)(address - table->address);
	uint64_t low = 0;
	uint64_t high = table->size / sizeof(struct table_entry);
	uint64_t offset = UINT64_MAX;

	while (low < high) {
		struct table_entry entry;
		uint64_t middle = (low + high) / 2;
		const void *bytes =
			pi_paged_file_view(&frames->layout->file,
					   table->offset + middle * sizeof(entry), sizeof(entry));
		if (!bytes)
			return UINT64_MAX;
		memcpy(&entry, bytes, sizeof(entry));
		if (entry.start <= wanted) {
			offset = table->address + (uint64_t)entry.fde - frames->section.address;
			low = middle + 1;
		} else {
			high = middle;
		}
	}
	return offset;
}

static uint64_t search_index(const struct pi_elf_frames *frames, uint64_t address)
{
	const struct pi_range *range = pi_ranges_containing(&frames->index, address);

	return range ? range->value : UINT64_MAX;
}

struct pi_elf_frames pi_elf_frames_eh(struct pi_elf_layout *layout)
{
	return (struct pi_elf_frames){ .layout = layout,
				       .section = layout->parts[PI_ELF_EH_FRAME] };
}

struct pi_elf_frames pi_elf_frames_debug(struct pi_elf_layout *layout)
{
	return (struct pi_elf_frames){ .layout = layout,
				       .section = layout->parts[PI_ELF_DEBUG_FRAME],
				       .is_debug_frame = true };
}

bool pi_elf_frames_find(struct pi_elf_frames *frames, uint64_t address, struct pi_fde *fde)
{
	struct record record;

	if (!frames->prepared) {
		frames->prepared = true;
		if (!frames->is_debug_frame)
			read_header(frames);
		if (frames->sorted.size == 0)
			build_index(frames);
	}

	uint64_t offset = frames->sorted.size > 0 ? search_table(frames, address)
						  : search_index(frames, address);
	return read_record(frames, offset, &record) && read_fde(frames, &record, fde) &&
	       address >= fde->start && address < fde->end;
}

void pi_elf_frames_trim(struct pi_elf_frames *frames)
{
	pi_ranges_clear(&frames->index);
	frames->prepared = false;
}
