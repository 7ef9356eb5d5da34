#include "unwind/elf/compressed.h"

/* Memory is only used as far as a section really unpacks. */
#define LARGEST_SECTION ((size_t)4 << 30)
#define LARGEST_TABLE ((size_t)256 << 20)

pi_decompressor *pi_elf_decompressor;

static void *decompress(enum pi_compression how, const void *in, size_t size, size_t room,
			size_t *result_size)
{
	PI_CLEANUP(free) void *out = pi_elf_decompressor && in ? malloc(room + 1) : NULL;

	*result_size = out ? pi_elf_decompressor(how, in, size, out, room) : 0;
	return *result_size > 0 ? pi_take(out) : NULL;
}

static void *decompress_section(const void *section, size_t size, size_t limit, size_t *result_size)
{
	Elf64_Chdr header;

	if (!section || size < sizeof(header))
		return NULL;
	memcpy(&header, section, sizeof(header));
	return header.ch_size <= limit && (header.ch_type == PI_ZLIB || header.ch_type == PI_ZSTD)
		       ? decompress(header.ch_type, (const char *)section + sizeof(header),
				    size - sizeof(header), header.ch_size, result_size)
		       : NULL;
}

void *pi_elf_decompress(const void *section, size_t size, size_t *result_size)
{
	return decompress_section(section, size, LARGEST_SECTION, result_size);
}

static const void *bytes_of(struct pi_elf_layout *layout, const struct pi_elf_part *part)
{
	return part->size > 0 && part->size <= LARGEST_TABLE
		       ? pi_paged_file_view(&layout->file, part->offset, part->size)
		       : NULL;
}

bool pi_elf_unpack_frames(struct pi_elf_layout *from, struct pi_elf_layout *to)
{
	const struct pi_elf_part *part = &from->parts[PI_ELF_DEBUG_FRAME];
	size_t size;
	void *frames = decompress_section(bytes_of(from, part), part->size, LARGEST_TABLE, &size);

	if (!frames)
		return false;
	pi_paged_file_from_image(&to->file, frames, size);
	to->code_start = from->code_start;
	to->code_end = from->code_end;
	to->parts[PI_ELF_DEBUG_FRAME].size = size;
	return true;
}

bool pi_elf_unpack_debug_data(struct pi_elf_layout *from, struct pi_elf_layout *to)
{
	const struct pi_elf_part *part = &from->parts[PI_ELF_DEBUG_DATA];
	size_t size;
	void *image = decompress(PI_XZ, bytes_of(from, part), part->size, LARGEST_TABLE, &size);

	if (!image)
		return false;
	pi_paged_file_from_image(&to->file, realloc(image, size) ?: image, size);
	if (pi_elf_layout_read(to, &(struct pi_err){ 0 }) == 0)
		return true;
	pi_elf_layout_clear(to);
	return false;
}
