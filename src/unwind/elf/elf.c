/* Decides which table of which file answers a question. */
#include "unwind/elf/elf.h"

#include "base/vector.h"
#include "unwind/elf/compressed.h"
#include "unwind/elf/debug_file.h"
#include "unwind/elf/frames.h"
#include "unwind/elf/go_table.h"
#include "unwind/elf/plt.h"
#include "unwind/elf/symbols.h"

/* A file that holds more of its pages than this starts afresh. */
#define MAX_HELD_BYTES (12U << 20)

struct pi_elf {
	char *root, *path;
	struct pi_elf_layout own, debug, unpacked_frames;
	bool debug_sought;
	struct pi_elf_symbols full, exported;
	struct pi_elf_frames eh_frames, debug_frames;
	PI_VECTOR(char) name; /* the last answer, if the file does not spell it so */
};

void pi_elf_free(struct pi_elf *elf)
{
	if (!elf)
		return;
	pi_elf_trim(elf);
	pi_elf_layout_clear(&elf->own);
	pi_elf_layout_clear(&elf->debug);
	pi_elf_layout_clear(&elf->unpacked_frames);
	free(elf->name.items);
	free(elf->root);
	free(elf->path);
	free(elf);
}

PI_DEFINE_CLEANUP(struct pi_elf *, pi_elf_free)

/* Takes over the file, also on failure. */
static int open_file(struct pi_paged_file *file, const char *root, const char *path,
		     struct pi_elf **out, struct pi_err *err)
{
	PI_CLEANUP(pi_elf_free) struct pi_elf *elf = calloc(1, sizeof(*elf));
	if (!elf) {
		pi_paged_file_close(file);
		return pi_fail(err, ENOMEM, "out of memory");
	}
	elf->own.file = *file;
	elf->debug.file.fd = elf->unpacked_frames.file.fd = -1;
	elf->root = strdup(root);
	elf->path = strdup(path);
	if (!elf->root || !elf->path)
		return pi_fail(err, ENOMEM, "out of memory");

	int rc = pi_elf_layout_read(&elf->own, err);
	if (rc < 0)
		return rc;
	elf->full = pi_elf_symbols_full(&elf->own);
	elf->exported = pi_elf_symbols_exported(&elf->own);
	elf->eh_frames = pi_elf_frames_eh(&elf->own);
	elf->debug_frames = pi_elf_frames_debug(&elf->own);
	*out = pi_take(elf);
	return 0;
}

int pi_elf_open(int fd, const char *root, const char *path, struct pi_elf **out, struct pi_err *err)
{
	struct pi_paged_file file;
	int rc = pi_paged_file_open(&file, fd, err);

	if (rc < 0)
		pi_paged_file_close(&file);
	else
		rc = open_file(&file, root, path, out, err);
	return rc < 0 ? pi_wrap(err, rc, "%s", path) : 0;
}

int pi_elf_open_image(const void *image, size_t size, struct pi_elf **out, struct pi_err *err)
{
	struct pi_paged_file file;

	if (size == 0)
		return pi_fail(err, ENOEXEC, "not an ELF file");

	void *copy = malloc(size);
	if (!copy)
		return pi_fail(err, ENOMEM, "out of memory");
	pi_paged_file_from_image(&file, memcpy(copy, image, size), size);
	return open_file(&file, "", "", out, err);
}

const char *pi_elf_build_id(const struct pi_elf *elf)
{
	return elf->own.build_id;
}

bool pi_elf_has_rseq(const struct pi_elf *elf)
{
	return elf->own.parts[PI_ELF_RSEQ].size > 0;
}

bool pi_elf_is_go(const struct pi_elf *elf)
{
	return elf->own.is_go;
}

uint64_t pi_elf_entry(const struct pi_elf *elf)
{
	return elf->own.entry;
}

bool pi_elf_is_program(const struct pi_elf *elf)
{
	uint64_t lowest = UINT64_MAX;
	bool has_loader = false;

	for (size_t i = 0; i < elf->own.segment_count; i++) {
		const Elf64_Phdr *segment = &elf->own.segments[i];
		has_loader |= segment->p_type == PT_INTERP;
		if (segment->p_type == PT_LOAD)
			lowest = PI_MIN(lowest, segment->p_vaddr);
	}
	return has_loader || (lowest != 0 && lowest != UINT64_MAX);
}

bool pi_elf_code_range(const struct pi_elf *elf, uint64_t *start, uint64_t *end)
{
	*start = UINT64_MAX;
	*end = 0;
	for (size_t i = 0; i < elf->own.segment_count; i++) {
		const Elf64_Phdr *segment = &elf->own.segments[i];
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X) {
			*start = PI_MIN(*start, segment->p_vaddr);
			*end = PI_MAX(*end, segment->p_vaddr + segment->p_filesz);
		}
	}
	return *start < *end;
}

bool pi_elf_mapping_address(const struct pi_elf *elf, uint64_t offset, uint64_t *address)
{
	uint64_t page_size = (uint64_t)getpagesize();
	const Elf64_Phdr *best = NULL;

	/* Segments may share a page of the file, and lld's do. A mapping that starts in such a page
	 * belongs to the executable one, or else to the later one. */
	for (size_t i = 0; i < elf->own.segment_count; i++) {
		const Elf64_Phdr *segment = &elf->own.segments[i];
		uint64_t lead = segment->p_offset % page_size;
		if (segment->p_type == PT_LOAD &&
		    offset - (segment->p_offset - lead) < segment->p_filesz + lead &&
		    (!best || (segment->p_flags & PF_X) >= (best->p_flags & PF_X)))
			best = segment;
	}
	if (best)
		*address = best->p_vaddr - best->p_offset + offset;
	return best != NULL;
}

static void drop_pages(struct pi_elf *elf)
{
	pi_elf_frames_forget_pages(&elf->eh_frames);
	pi_elf_frames_forget_pages(&elf->debug_frames);
	pi_paged_file_trim(&elf->own.file);
	pi_paged_file_trim(&elf->debug.file);
}

/* Call it first in a look-up, while nothing points into the pages. */
static void limit_memory(struct pi_elf *elf)
{
	if (elf->own.file.held + elf->debug.file.held > MAX_HELD_BYTES)
		drop_pages(elf);
}

/* Lets a stripped file's missing tables come from its debug file. */
static void seek_debug_file(struct pi_elf *elf)
{
	if (elf->debug_sought)
		return;
	elf->debug_sought = true;
	if (elf->full.table.size > 0 && elf->own.parts[PI_ELF_DEBUG_LINK].size == 0)
		return;
	if (!pi_elf_debug_file_open(&elf->own, elf->root, elf->path, &elf->debug) &&
	    !pi_elf_unpack_debug_data(&elf->own, &elf->debug))
		return;
	if (elf->debug.parts[PI_ELF_SYMTAB].size > elf->full.table.size)
		elf->full = pi_elf_symbols_full(&elf->debug);
	if (elf->debug_frames.section.size == 0)
		elf->debug_frames = pi_elf_frames_debug(&elf->debug);
}

static bool find_fde(struct pi_elf *elf, uint64_t address, struct pi_fde *fde)
{
	if (pi_elf_frames_find(&elf->eh_frames, address, fde))
		return true;
	/* Go's entries leave out the frame pointer, which its switches of stacks need. */
	if (elf->own.is_go)
		return false;
	seek_debug_file(elf);
	if (elf->debug_frames.section.is_compressed) {
		pi_elf_unpack_frames(elf->debug_frames.layout, &elf->unpacked_frames);
		elf->debug_frames = pi_elf_frames_debug(&elf->unpacked_frames);
	}
	return pi_elf_frames_find(&elf->debug_frames, address, fde);
}

bool pi_elf_fde_at(struct pi_elf *elf, uint64_t address, struct pi_fde *fde)
{
	limit_memory(elf);
	return find_fde(elf, address, fde);
}

/* Drops the version, as in memcpy@@GLIBC_2.14, and appends the suffix. */
static bool respell(struct pi_elf *elf, struct pi_symbol *symbol, const char *suffix)
{
	size_t length = (size_t)(strchrnul(symbol->name, '@') - symbol->name);
	size_t suffix_size = strlen(suffix) + 1;

	if (!symbol->name[length] && !suffix[0])
		return true;
	if (!pi_vector_reserve(&elf->name, length + suffix_size))
		return false;
	memcpy(elf->name.items, symbol->name, length);
	memcpy(elf->name.items + length, suffix, suffix_size);
	symbol->name = elf->name.items;
	return true;
}

static bool find_sized(struct pi_elf *elf, uint64_t address, struct pi_symbol *symbol)
{
	return pi_elf_symbols_containing(&elf->full, address, symbol) ||
	       pi_elf_symbols_containing(&elf->exported, address, symbol);
}

static bool find_plt_entry(struct pi_elf *elf, uint64_t address, struct pi_symbol *symbol)
{
	struct pi_plt_entry entry;

	if (!pi_plt_find(&elf->own, address, &entry))
		return false;
	if (entry.name)
		symbol->name = entry.name;
	else if (!find_sized(elf, entry.resolver, symbol))
		return false;
	symbol->address = entry.address;
	symbol->size = entry.size;
	return true;
}

/* The bounds of the function around an address, where something other than a symbol tells. */
static bool find_extent(struct pi_elf *elf, uint64_t address, uint64_t *start, uint64_t *end)
{
	static const enum pi_elf_part_name single_functions[] = { PI_ELF_INIT, PI_ELF_FINI };
	struct pi_fde fde;

	for (size_t i = 0; i < PI_COUNT(single_functions); i++) {
		const struct pi_elf_part *section = &elf->own.parts[single_functions[i]];
		if (pi_elf_part_contains(section, address)) {
			*start = section->address;
			*end = section->address + section->size;
			return true;
		}
	}
	if (!find_fde(elf, address, &fde))
		return false;
	*start = fde.start;
	*end = fde.end;
	return true;
}

static bool find_unsized(struct pi_elf *elf, uint64_t address, struct pi_symbol *symbol)
{
	uint64_t start;
	uint64_t end;

	if (!find_extent(elf, address, &start, &end))
		return false;
	if (!pi_elf_symbols_unsized(&elf->full, start, address, symbol) &&
	    !pi_elf_symbols_unsized(&elf->exported, start, address, symbol))
		return false;
	symbol->size = end - symbol->address;
	return true;
}

bool pi_elf_function_at(struct pi_elf *elf, uint64_t address, struct pi_symbol *symbol)
{
	limit_memory(elf);
	seek_debug_file(elf);
	if (find_plt_entry(elf, address, symbol))
		return respell(elf, symbol, "@plt");
	if (find_sized(elf, address, symbol) || find_unsized(elf, address, symbol))
		return respell(elf, symbol, "");

	struct pi_go_function function;
	if (!pi_go_table_find(&elf->own, address, &function))
		return false;
	*symbol = function.symbol;
	return true;
}

bool pi_elf_go_function_at(struct pi_elf *elf, uint64_t address, struct pi_go_function *function)
{
	return pi_go_table_find(&elf->own, address, function);
}

bool pi_elf_has_debug_info(struct pi_elf *elf)
{
	seek_debug_file(elf);
	return elf->own.parts[PI_ELF_DEBUG_INFO].size > 0 ||
	       elf->debug.parts[PI_ELF_DEBUG_INFO].size > 0;
}

bool pi_elf_variable_at(struct pi_elf *elf, uint64_t address, struct pi_symbol *symbol)
{
	bool is_inside = false;

	for (size_t i = 0; i < elf->own.segment_count; i++)
		is_inside |= elf->own.segments[i].p_type == PT_LOAD &&
			     address - elf->own.segments[i].p_vaddr < elf->own.segments[i].p_memsz;
	if (!is_inside)
		return false;
	seek_debug_file(elf);
	return (pi_elf_symbols_variable(&elf->full, address, symbol) ||
		pi_elf_symbols_variable(&elf->exported, address, symbol)) &&
	       respell(elf, symbol, "");
}

bool pi_elf_find_symbol(struct pi_elf *elf, const char *name, struct pi_symbol *symbol)
{
	if (pi_elf_symbols_named(&elf->exported, name, symbol))
		return true;
	seek_debug_file(elf);
	return pi_elf_symbols_named(&elf->full, name, symbol);
}

bool pi_elf_read(struct pi_elf *elf, uint64_t address, void *to, size_t size)
{
	struct pi_elf_part part = pi_elf_layout_part_at(&elf->own, address);

	return pi_elf_part_entry(&elf->own, &part, 0, to, size);
}

size_t pi_elf_bytes(const struct pi_elf *elf)
{
	return sizeof(*elf) + elf->name.capacity + elf->own.file.held + elf->debug.file.held +
	       elf->unpacked_frames.file.held + pi_ranges_bytes(&elf->full.code) +
	       pi_ranges_bytes(&elf->exported.code) + pi_ranges_bytes(&elf->eh_frames.index) +
	       pi_ranges_bytes(&elf->debug_frames.index);
}

void pi_elf_trim(struct pi_elf *elf)
{
	pi_elf_symbols_trim(&elf->full);
	pi_elf_symbols_trim(&elf->exported);
	pi_elf_frames_trim(&elf->eh_frames);
	pi_elf_frames_trim(&elf->debug_frames);
	drop_pages(elf);
}
