#include "read/views/annotate/source.h"

#include <stdlib.h>

#include "base/util.h"

#ifdef PI_HAVE_LIBDW
#include <dwarf.h>
#include <elfutils/libdw.h>

#define MAX_NESTING 256

struct pi_source_lines {
	Dwarf *dwarf;
	/* The unit and function of the latest address, since the next is mostly beside it. */
	Dwarf_Die unit, function;
	bool has_unit, has_function;
};

struct pi_source_lines *pi_source_open(int fd, struct pi_err *err)
{
	struct pi_source_lines *source = calloc(1, sizeof(*source));

	if (source && (source->dwarf = dwarf_begin(fd, DWARF_C_READ)))
		return source;
	pi_err_set(err, "%s",
		   source ? "it has no debug information; compile with -g, or install its debug "
			    "package"
			  : "out of memory");
	free(source);
	return NULL;
}

void pi_source_free(struct pi_source_lines *source)
{
	if (source)
		dwarf_end(source->dwarf);
	free(source);
}

static bool find_unit(struct pi_source_lines *source, uint64_t address)
{
	if (source->has_unit && dwarf_haspc(&source->unit, address) > 0)
		return true;
	source->has_unit = dwarf_addrdie(source->dwarf, address, &source->unit) != NULL;
	/* Clang leaves out the table that libdw searches. */
	for (Dwarf_CU *unit = NULL;
	     !source->has_unit &&
	     dwarf_get_units(source->dwarf, unit, &unit, NULL, NULL, &source->unit, NULL) == 0;)
		source->has_unit = dwarf_haspc(&source->unit, address) > 0;
	return source->has_unit;
}

struct search {
	struct pi_source_lines *source;
	uint64_t address;
};

static int consider_function(Dwarf_Die *function, void *context)
{
	struct search *search = context;

	if (dwarf_haspc(function, search->address) <= 0)
		return DWARF_CB_OK;
	search->source->function = *function;
	search->source->has_function = true;
	return DWARF_CB_ABORT;
}

static bool find_function(struct pi_source_lines *source, uint64_t address)
{
	if (source->has_function && dwarf_haspc(&source->function, address) > 0)
		return true;
	source->has_function = false;
	dwarf_getfuncs(&source->unit, consider_function, &(struct search){ source, address }, 0);
	return source->has_function;
}

/* Moves to the child that holds the address. */
static bool descend(Dwarf_Die *scope, uint64_t address)
{
	for (int rc = dwarf_child(scope, scope); rc == 0; rc = dwarf_siblingof(scope, scope))
		if (dwarf_haspc(scope, address) > 0)
			return true;
	return false;
}

static struct pi_source_line line_in(Dwarf_Die *unit, const char *file, uint64_t line)
{
	Dwarf_Attribute attribute;
	const char *folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));

	return (struct pi_source_line){ .folder = folder && *file != '/' ? folder : "",
					.file = file,
					.line = (uint32_t)line };
}

static void find_call(Dwarf_Die *unit, Dwarf_Die *inlined, struct pi_source_line *call)
{
	Dwarf_Attribute attribute;
	Dwarf_Word index, line;
	Dwarf_Files *files;
	const char *file;

	if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &index) == 0 &&
	    dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &line) == 0 &&
	    dwarf_getsrcfiles(unit, &files, NULL) == 0 &&
	    (file = dwarf_filesrc(files, index, NULL, NULL)))
		*call = line_in(unit, file, line);
}

bool pi_source_find(struct pi_source_lines *source, uint64_t address, struct pi_source_line *own,
		    struct pi_source_line *inner)
{
	Dwarf_Line *row =
		find_unit(source, address) ? dwarf_getsrc_die(&source->unit, address) : NULL;
	const char *file = row ? dwarf_linesrc(row, NULL, NULL) : NULL;
	int line;

	if (!file || dwarf_lineno(row, &line) != 0 || line <= 0)
		return false;
	*own = *inner = line_in(&source->unit, file, (uint64_t)line);
	if (!find_function(source, address))
		return true;

	Dwarf_Die scope = source->function;
	for (int depth = 0; depth < MAX_NESTING && descend(&scope, address); depth++) {
		if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine)
			continue;
		if (!inner->inlined)
			find_call(&source->unit, &scope, own);
		const char *name = dwarf_diename(&scope);
		inner->inlined = name ? name : "?";
	}
	return true;
}

#else

struct pi_source_lines *pi_source_open(int fd PI_UNUSED, struct pi_err *err)
{
	pi_err_set(err, "this pinspect was built without elfutils' libdw");
	return NULL;
}

void pi_source_free(struct pi_source_lines *source)
{
	free(source);
}

bool pi_source_find(struct pi_source_lines *source PI_UNUSED, uint64_t address PI_UNUSED,
		    struct pi_source_line *own PI_UNUSED, struct pi_source_line *inner PI_UNUSED)
{
	return false;
}

#endif
