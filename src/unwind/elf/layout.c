#include "unwind/elf/layout.h"

#include "base/machine.h"

#define MAX_SECTIONS (1U << 16)
#define MAX_STRING (1U << 20)
#define MAX_DYNAMIC_ENTRIES 4096
#define MAX_NOTE_BYTES 4096
#define MAX_HASH_BYTES (8U << 20)

static const char *const section_names[PI_ELF_PARTS] = {
	[PI_ELF_SYMTAB] = ".symtab",
	[PI_ELF_STRTAB] = ".strtab",
	[PI_ELF_DYNSYM] = ".dynsym",
	[PI_ELF_DYNSTR] = ".dynstr",
	[PI_ELF_VERSIONS] = ".gnu.version",
	[PI_ELF_DYNAMIC] = ".dynamic",
	[PI_ELF_RELA_PLT] = ".rela.plt",
	[PI_ELF_RELA_DYN] = ".rela.dyn",
	[PI_ELF_EH_FRAME_HDR] = ".eh_frame_hdr",
	[PI_ELF_EH_FRAME] = ".eh_frame",
	[PI_ELF_DEBUG_FRAME] = ".debug_frame",
	[PI_ELF_DEBUG_LINK] = ".gnu_debuglink",
	[PI_ELF_DEBUG_INFO] = ".debug_info",
	[PI_ELF_DEBUG_DATA] = ".gnu_debugdata",
	[PI_ELF_GO_TABLE] = ".gopclntab",
	[PI_ELF_GO_MODULE] = ".go.module",
	[PI_ELF_INIT] = ".init",
	[PI_ELF_FINI] = ".fini",
	[PI_ELF_PLT] = ".plt",
	[PI_ELF_PLT_SEC] = ".plt.sec",
	[PI_ELF_PLT_GOT] = ".plt.got",
	[PI_ELF_IPLT] = ".iplt",
	[PI_ELF_RSEQ] = "__rseq_cs",
};

bool pi_elf_part_entry(struct pi_elf_layout *layout, const struct pi_elf_part *table,
		       uint64_t index, void *entry, size_t entry_size)
{
	if (index >= table->size / entry_size)
		return false;

	const void *bytes =
		pi_paged_file_view(&layout->file, table->offset + index * entry_size, entry_size);
	if (bytes)
		memcpy(entry, bytes, entry_size);
	return bytes != NULL;
}

size_t pi_elf_part_read(struct pi_elf_layout *layout, const struct pi_elf_part *table,
			uint64_t first, void *entries, size_t entry_size, size_t room)
{
	uint64_t total = table->size / entry_size;

	if (first >= total)
		return 0;

	size_t count = PI_MIN(total - first, room);
	uint64_t offset = table->offset + first * entry_size;
	return pi_paged_file_read(&layout->file, offset, entries, count * entry_size) ? count : 0;
}

const char *pi_elf_part_string(struct pi_elf_layout *layout, const struct pi_elf_part *strings,
			       uint64_t offset)
{
	if (offset >= strings->size)
		return NULL;
	return pi_paged_file_string(&layout->file, strings->offset + offset,
				    PI_MIN(strings->size - offset, MAX_STRING));
}

/* As much of it as the file holds. */
static struct pi_elf_part make_part(const struct pi_elf_layout *layout, uint64_t offset,
				    uint64_t size, uint64_t address)
{
	if (offset >= layout->file.size)
		return (struct pi_elf_part){ 0 };
	return (struct pi_elf_part){ offset, PI_MIN(size, layout->file.size - offset), address,
				     false };
}

struct pi_elf_part pi_elf_layout_part_at(const struct pi_elf_layout *layout, uint64_t address)
{
	for (size_t i = 0; i < layout->segment_count; i++) {
		const Elf64_Phdr *segment = &layout->segments[i];
		uint64_t skipped = address - segment->p_vaddr;
		if (segment->p_type == PT_LOAD && skipped < segment->p_filesz)
			return make_part(layout, segment->p_offset + skipped,
					 segment->p_filesz - skipped, address);
	}
	return (struct pi_elf_part){ 0 };
}

uint64_t pi_elf_layout_dynamic(struct pi_elf_layout *layout, int64_t tag)
{
	Elf64_Dyn entry;

	for (size_t i = 0; i < MAX_DYNAMIC_ENTRIES; i++) {
		if (!pi_elf_part_entry(layout, &layout->parts[PI_ELF_DYNAMIC], i, &entry,
				       sizeof(entry)) ||
		    entry.d_tag == DT_NULL)
			break;
		if (entry.d_tag == tag)
			return entry.d_un.d_val;
	}
	return 0;
}

static void read_build_id(struct pi_elf_layout *layout, struct pi_elf_part part, uint64_t alignment)
{
	static const char digits[] = "0123456789abcdef";

	if (layout->build_id[0])
		return;

	struct pi_cursor notes =
		pi_elf_part_cursor(layout, &part, 0, PI_MIN(part.size, MAX_NOTE_BYTES));
	size_t total = notes.left;
	size_t mask = alignment == 8 ? 7 : 3;
	while (notes.left > 0) {
		uint64_t name_size = pi_cursor_fixed(&notes, 4);
		uint64_t size = pi_cursor_fixed(&notes, 4);
		uint64_t type = pi_cursor_fixed(&notes, 4);
		const uint8_t *name = pi_cursor_take(&notes, name_size);
		pi_cursor_take(&notes, (notes.left - total) & mask);
		uint64_t offset = part.offset + total - notes.left;
		const uint8_t *id = pi_cursor_take(&notes, size);
		if (!notes.failed && type == NT_GNU_BUILD_ID && size <= PI_MAX_BUILD_ID &&
		    name_size == sizeof(ELF_NOTE_GNU) && !memcmp(name, ELF_NOTE_GNU, name_size)) {
			for (size_t i = 0; i < size; i++) {
				layout->build_id[2 * i] = digits[id[i] >> 4];
				layout->build_id[2 * i + 1] = digits[id[i] & 15];
			}
			pi_paged_file_set_signature(&layout->file, offset, size);
			return;
		}
		pi_cursor_take(&notes, (notes.left - total) & mask);
	}
}

static struct pi_elf_part section_part(const struct pi_elf_layout *layout,
				       const Elf64_Shdr *section)
{
	if (section->sh_type == SHT_NOBITS || (section->sh_flags & SHF_COMPRESSED))
		return (struct pi_elf_part){ 0 };
	return make_part(layout, section->sh_offset, section->sh_size, section->sh_addr);
}

static void read_sections(struct pi_elf_layout *layout, const Elf64_Ehdr *header)
{
	struct pi_elf_part table = make_part(layout, header->e_shoff, UINT64_MAX, 0);
	Elf64_Shdr section;

	if (header->e_shoff == 0 || header->e_shentsize != sizeof(section) ||
	    !pi_elf_part_entry(layout, &table, 0, &section, sizeof(section)))
		return;

	/* Numbers that are too large for the header are in section 0. */
	uint64_t count = header->e_shnum ? header->e_shnum : section.sh_size;
	uint64_t index = header->e_shstrndx == SHN_XINDEX ? section.sh_link : header->e_shstrndx;
	if (!pi_elf_part_entry(layout, &table, index, &section, sizeof(section)))
		return;

	struct pi_elf_part names = section_part(layout, &section);
	for (uint64_t i = 1; i < PI_MIN(count, MAX_SECTIONS); i++) {
		if (!pi_elf_part_entry(layout, &table, i, &section, sizeof(section)))
			return;
		if (section.sh_type == SHT_NOTE)
			read_build_id(layout, section_part(layout, &section), section.sh_addralign);
		const char *name = pi_elf_part_string(layout, &names, section.sh_name);
		layout->is_go |= name && strcmp(name, ".note.go.buildid") == 0;
		for (size_t k = 0; name && k < PI_ELF_PARTS; k++) {
			if (layout->parts[k].size > 0 || strcmp(name, section_names[k]) != 0)
				continue;

			bool is_compressed = (k == PI_ELF_DEBUG_FRAME || k == PI_ELF_DEBUG_INFO) &&
					     section.sh_flags & SHF_COMPRESSED;
			section.sh_flags &= is_compressed ? 0 : UINT64_MAX;
			layout->parts[k] = section_part(layout, &section);
			layout->parts[k].is_compressed = is_compressed;
		}
	}
}

static void note_segment(struct pi_elf_layout *layout, const Elf64_Phdr *segment)
{
	struct pi_elf_part part =
		make_part(layout, segment->p_offset, segment->p_filesz, segment->p_vaddr);

	if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X)) {
		layout->code_start = PI_MIN(layout->code_start, segment->p_vaddr);
		layout->code_end = PI_MAX(layout->code_end, segment->p_vaddr + segment->p_memsz);
	} else if (segment->p_type == PT_DYNAMIC) {
		layout->parts[PI_ELF_DYNAMIC] = part;
	} else if (segment->p_type == PT_GNU_EH_FRAME) {
		layout->parts[PI_ELF_EH_FRAME_HDR] = part;
	} else if (segment->p_type == PT_NOTE) {
		read_build_id(layout, part, segment->p_align);
	}
}

static int read_segments(struct pi_elf_layout *layout, const Elf64_Ehdr *header, struct pi_err *err)
{
	size_t size = header->e_phnum * sizeof(Elf64_Phdr);
	const void *table = pi_paged_file_view(&layout->file, header->e_phoff, size);

	if (size == 0 || header->e_phentsize != sizeof(Elf64_Phdr) || !table)
		return pi_fail(err, ENOEXEC, "its program headers are missing or cut short");
	layout->segments = malloc(size);
	if (!layout->segments)
		return pi_fail(err, ENOMEM, "out of memory");
	memcpy(layout->segments, table, size);
	layout->segment_count = header->e_phnum;
	layout->code_start = UINT64_MAX;
	for (size_t i = 0; i < layout->segment_count; i++)
		note_segment(layout, &layout->segments[i]);
	return 0;
}

static struct pi_elf_part dynamic_part(struct pi_elf_layout *layout, int64_t tag, uint64_t size)
{
	uint64_t address = pi_elf_layout_dynamic(layout, tag);
	struct pi_elf_part part = pi_elf_layout_part_at(layout, address);

	part.size = address ? PI_MIN(part.size, size) : 0;
	return part;
}

/* A 32-bit word of a hash table, or 0. */
static uint64_t hash_word(struct pi_elf_layout *layout, const struct pi_elf_part *table,
			  uint64_t index)
{
	uint32_t word;

	return pi_elf_part_entry(layout, table, index, &word, sizeof(word)) ? word : 0;
}

/* Only the hash tables tell. The GNU one ends with the chain of the last symbol. */
static uint64_t count_dynamic_symbols(struct pi_elf_layout *layout)
{
	struct pi_elf_part table = dynamic_part(layout, DT_HASH, MAX_HASH_BYTES);

	if (table.size > 0)
		return hash_word(layout, &table, 1);

	table = dynamic_part(layout, DT_GNU_HASH, MAX_HASH_BYTES);
	uint64_t words = table.size / sizeof(uint32_t);
	uint64_t first_hashed = hash_word(layout, &table, 1);
	uint64_t buckets = 4 + 2 * hash_word(layout, &table, 2);
	uint64_t chains = buckets + hash_word(layout, &table, 0);
	uint64_t last = 0;
	for (uint64_t i = buckets; i < chains && i < words; i++) {
		uint64_t symbol = hash_word(layout, &table, i);
		last = PI_MAX(last, symbol);
	}
	for (uint64_t i = chains + last - first_hashed; last >= first_hashed && i < words; i++)
		if (hash_word(layout, &table, i) & 1)
			return i - chains + first_hashed + 1;
	return 0;
}

static void find_dynamic_symbols(struct pi_elf_layout *layout)
{
	uint64_t count = count_dynamic_symbols(layout);

	layout->parts[PI_ELF_DYNSYM] = dynamic_part(layout, DT_SYMTAB, count * sizeof(Elf64_Sym));
	layout->parts[PI_ELF_VERSIONS] =
		dynamic_part(layout, DT_VERSYM, count * sizeof(Elf64_Versym));
	layout->parts[PI_ELF_DYNSTR] =
		dynamic_part(layout, DT_STRTAB, pi_elf_layout_dynamic(layout, DT_STRSZ));
}

int pi_elf_layout_read(struct pi_elf_layout *layout, struct pi_err *err)
{
	struct pi_elf_part whole = { .size = layout->file.size };
	Elf64_Ehdr header;

	if (!pi_elf_part_entry(layout, &whole, 0, &header, sizeof(header)) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
		return pi_fail(err, ENOEXEC, "not an ELF file");
	if (header.e_ident[EI_CLASS] != ELFCLASS64)
		return pi_fail(err, ENOEXEC, "not a 64-bit ELF file");
	if (header.e_ident[EI_DATA] != ELFDATA2LSB || header.e_machine != PI_MACHINE)
		return pi_fail(err, ENOEXEC, "built for another kind of CPU");

	int rc = read_segments(layout, &header, err);
	if (rc < 0)
		return rc;
	layout->entry = header.e_entry;
	read_sections(layout, &header);
	if (layout->parts[PI_ELF_DYNSYM].size == 0)
		find_dynamic_symbols(layout);
	return 0;
}

void pi_elf_layout_clear(struct pi_elf_layout *layout)
{
	pi_paged_file_close(&layout->file);
	free(layout->segments);
	*layout = (struct pi_elf_layout){ .file = layout->file };
}
