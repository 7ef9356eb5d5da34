#include "read/symbols/source_lines.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>
#include <stdio.h>

#include "base/arena.h"
#include "base/buffer.h"
#include "base/map.h"
#include "unwind/elf/compressed.h"

#define MAX_NESTING 1024
#define MOST_SCOPES 32

/* The code of a unit or a function, or a piece of it. */
struct extent {
	uint64_t start, end;
	Dwarf_Die die;
};

typedef PI_VECTOR(struct extent) extent_list;

struct pi_source_lines {
	Elf *elf;
	Dwarf *dwarf;
	PI_VECTOR(void *) sections; /* that we have decompressed */
	extent_list units;
	struct pi_map functions; /* an extent_list by the address of its unit's entry */
	struct pi_map names;	 /* by the address of a function's entry */
	struct pi_arena text;
};

/* libdw knows zstd only from 0.189 on. */
static void decompress_sections(struct pi_source_lines *source)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(source->elf, section));) {
		GElf_Shdr header;
		GElf_Chdr compression;
		Elf_Data *raw, *data;
		size_t size;

		if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_COMPRESSED) ||
		    !gelf_getchdr(section, &compression) || compression.ch_type != PI_ZSTD ||
		    !(raw = elf_rawdata(section, NULL)) || !(data = elf_getdata(section, NULL)) ||
		    !pi_vector_reserve(&source->sections, source->sections.count + 1))
			continue;

		void *bytes = pi_elf_decompress(raw->d_buf, raw->d_size, &size);
		if (!bytes)
			continue;
		source->sections.items[source->sections.count++] = bytes;
		*data = *raw = (Elf_Data){ .d_buf = bytes,
					   .d_type = ELF_T_BYTE,
					   .d_version = EV_CURRENT,
					   .d_size = size,
					   .d_align = 1 };
		header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
		gelf_update_shdr(section, &header);
	}
}

/* A linker leaves code that it has dropped at address 0. */
static void add_extents(extent_list *list, Dwarf_Die *die)
{
	Dwarf_Addr base, start, end;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
		if (start > 1 && start < end &&
		    !pi_vector_push(list, (struct extent){ start, end, *die }))
			return;
}

static int by_start(const void *left, const void *right)
{
	const struct extent *a = left, *b = right;

	return (a->start > b->start) - (a->start < b->start);
}

static int around(const void *key, const void *item)
{
	const struct extent *extent = item;
	uint64_t address = *(const uint64_t *)key;

	return (address >= extent->end) - (address < extent->start);
}

static void sort_extents(extent_list *list)
{
	if (list->count > 0)
		qsort(list->items, list->count, sizeof(*list->items), by_start);
}

static Dwarf_Die *find_extent(const extent_list *list, uint64_t address)
{
	struct extent *found = list && list->count > 0 ? bsearch(&address, list->items, list->count,
								 sizeof(*list->items), around)
						       : NULL;

	return found ? &found->die : NULL;
}

struct pi_source_lines *pi_source_open(int fd, struct pi_err *err)
{
	struct pi_source_lines *source = calloc(1, sizeof(*source));
	Dwarf_Die unit;

	if (!source) {
		pi_err_set(err, "out of memory");
		return NULL;
	}
	elf_version(EV_CURRENT);
	if ((source->elf = elf_begin(fd, ELF_C_READ_MMAP_PRIVATE, NULL))) {
		decompress_sections(source);
		source->dwarf = dwarf_begin_elf(source->elf, DWARF_C_READ, NULL);
	}
	/* Clang and Go leave out the table of units by address. */
	for (Dwarf_CU *each = NULL; source->dwarf && dwarf_get_units(source->dwarf, each, &each,
								     NULL, NULL, &unit, NULL) == 0;)
		add_extents(&source->units, &unit);
	sort_extents(&source->units);
	if (source->units.count > 0)
		return source;
	pi_err_set(err, "%s",
		   source->dwarf ? "its debug information is damaged, or has no code"
				 : "it has no debug information; compile with -g, or install its "
				   "debug package");
	pi_source_free(source);
	return NULL;
}

void pi_source_free(struct pi_source_lines *source)
{
	if (!source)
		return;
	dwarf_end(source->dwarf);
	elf_end(source->elf);
	for (size_t i = 0; i < source->sections.count; i++)
		free(source->sections.items[i]);
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&source->functions, slot));) {
		if (slot->pointer)
			free(((extent_list *)slot->pointer)->items);
		free(slot->pointer);
	}
	free(source->sections.items);
	free(source->units.items);
	pi_map_clear(&source->functions);
	pi_map_clear(&source->names);
	pi_arena_clear(&source->text);
	free(source);
}

static int add_function(Dwarf_Die *function, void *list)
{
	add_extents(list, function);
	return DWARF_CB_OK;
}

/* With split DWARF, the functions are in a unit of another file. */
static const extent_list *functions_of(struct pi_source_lines *source, Dwarf_Die *unit)
{
	struct pi_map_slot *slot = pi_map_put(&source->functions, (uintptr_t)unit->addr);
	Dwarf_Die split = { 0 };
	uint8_t type = 0;

	if (!slot || slot->pointer || !(slot->pointer = calloc(1, sizeof(extent_list))))
		return slot ? slot->pointer : NULL;
	dwarf_cu_info(unit->cu, NULL, &type, NULL, &split, NULL, NULL, NULL);
	dwarf_getfuncs(type == DW_UT_skeleton && split.addr ? &split : unit, add_function,
		       slot->pointer, 0);
	sort_extents(slot->pointer);
	return slot->pointer;
}

/* Moves to the child that holds the address. */
static bool descend(Dwarf_Die *scope, uint64_t address)
{
	for (int rc = dwarf_child(scope, scope); rc == 0; rc = dwarf_siblingof(scope, scope))
		if (dwarf_haspc(scope, address) > 0)
			return true;
	return false;
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

/* Follows an inlined call to the function's declaration. */
static void find_declaration(Dwarf_Die *die)
{
	Dwarf_Attribute link;

	for (int i = 0; i < MOST_SCOPES &&
			(dwarf_attr(die, DW_AT_abstract_origin, &link) ||
			 dwarf_attr(die, DW_AT_specification, &link)) &&
			dwarf_formref_die(&link, die);
	     i++)
		continue;
}

/* An entry has no link to its parent, but lies between that and the parent's next sibling. */
static void put_scopes(struct pi_buffer *name, Dwarf_Die *declaration)
{
	Dwarf_Die scope, next;

	for (int depth = 0;
	     depth < MOST_SCOPES && (depth > 0 || dwarf_diecu(declaration, &scope, NULL, NULL)) &&
	     dwarf_child(&scope, &scope) == 0;
	     depth++) {
		while (dwarf_siblingof(&scope, &next) == 0 && next.addr <= declaration->addr)
			scope = next;
		if (scope.addr >= declaration->addr)
			return;

		const char *own = dwarf_diename(&scope);
		if (own)
			pi_buffer_printf(name, "%s::", own);
	}
}

/* Only a function that could be exported has a mangled name. */
static const char *name_inlined(struct pi_source_lines *source, Dwarf_Die *call)
{
	const char *mangled =
		text_of(call, DW_AT_linkage_name) ?: text_of(call, DW_AT_MIPS_linkage_name);
	Dwarf_Die declaration = *call;
	PI_LOCAL_BUFFER(name);

	if (mangled)
		return mangled;
	find_declaration(&declaration);

	struct pi_map_slot *slot = pi_map_put(&source->names, (uintptr_t)declaration.addr);
	if (slot && !slot->pointer) {
		put_scopes(&name, &declaration);
		pi_buffer_printf(&name, "%s", dwarf_diename(call) ?: "?");
		if (!name.failed)
			slot->pointer = (void *)pi_arena_string(&source->text, (char *)name.items,
								strlen((char *)name.items));
	}
	return slot && slot->pointer ? slot->pointer : "?";
}

static void set_place(struct pi_source_line *place, Dwarf_Die *unit, const char *file,
		      uint64_t line)
{
	const char *folder = file && *file != '/' ? text_of(unit, DW_AT_comp_dir) : NULL;

	place->folder = folder ?: "";
	place->file = file ?: "";
	place->line = file ? (uint32_t)line : 0;
}

static void set_call(struct pi_source_line *place, Dwarf_Die *unit, Dwarf_Die *call)
{
	Dwarf_Attribute attribute;
	Dwarf_Word index, line = 0;
	Dwarf_Files *files;
	bool is_known =
		dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &index) == 0 &&
		dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &line) == 0 &&
		dwarf_getsrcfiles(unit, &files, NULL) == 0;

	set_place(place, unit, is_known ? dwarf_filesrc(files, index, NULL, NULL) : NULL, line);
}

size_t pi_source_find(struct pi_source_lines *source, uint64_t address,
		      struct pi_source_line lines[PI_MOST_INLINED])
{
	Dwarf_Die *unit = find_extent(&source->units, address);
	Dwarf_Die *function = unit ? find_extent(functions_of(source, unit), address) : NULL;
	Dwarf_Line *row = unit ? dwarf_getsrc_die(unit, address) : NULL;
	Dwarf_Die scope = function ? *function : (Dwarf_Die){ 0 };
	size_t last = 0;
	int line = 0;

	lines->inlined = NULL;
	for (int depth = 0; function && depth < MAX_NESTING && last + 1 < PI_MOST_INLINED &&
			    descend(&scope, address);
	     depth++) {
		if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine)
			continue;
		set_call(&lines[last], unit, &scope);
		lines[++last].inlined = name_inlined(source, &scope);
	}
	if (!row && last == 0)
		return 0;
	if (row)
		dwarf_lineno(row, &line);
	set_place(&lines[last], unit, row ? dwarf_linesrc(row, NULL, NULL) : NULL,
		  (uint64_t)PI_MAX(line, 0));
	return last > 0 || lines->line ? last + 1 : 0;
}

void pi_source_path(const struct pi_source_line *line, char *path, size_t size)
{
	snprintf(path, size, "%s%s%s", line->folder, *line->folder ? "/" : "", line->file);
}
