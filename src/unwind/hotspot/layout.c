#include "unwind/hotspot/layout.h"

#include <stddef.h>
#include <stdio.h>
#include <string.h>

#define MAX_ROWS 8192
#define NAME_SIZE 96

static const struct entry {
	const char *theirs;
	size_t ours;
	bool needed;
} entries[] = {
#define X(name, theirs, needed) { theirs, offsetof(struct pi_layout, name), needed },
	PI_LAYOUT_ENTRIES(X)
#undef X
};

struct reader {
	struct pi_memory *memory;
	struct pi_elf *libjvm;
	uint64_t bias;
	struct pi_layout *layout;
	const char *missing; /* the first export that is not there */
};

static uint64_t *value_of(struct pi_layout *layout, const struct entry *entry)
{
	return (uint64_t *)((char *)layout + entry->ours);
}

static uint64_t exported(struct reader *reader, const char *name)
{
	struct pi_symbol symbol;

	if (pi_elf_find_symbol(reader->libjvm, name, &symbol))
		return pi_memory_word(reader->memory, reader->bias + symbol.address);
	if (!reader->missing)
		reader->missing = name;
	return 0;
}

/* The entry that has this name, or with `prefix` one whose name begins with it. */
static const struct entry *find_entry(const char *name, bool prefix)
{
	size_t length = strlen(name);

	for (size_t i = 0; i < PI_COUNT(entries); i++) {
		for (const char *theirs = entries[i].theirs; theirs; theirs = strchr(theirs, '|')) {
			theirs += *theirs == '|';
			if (*theirs == *name && strncmp(theirs, name, length) == 0 &&
			    (prefix || theirs[length] == '\0' || theirs[length] == '|'))
				return &entries[i];
		}
	}
	return NULL;
}

static size_t read_fields(struct reader *reader)
{
	struct pi_memory *memory = reader->memory;
	uint64_t row = exported(reader, "gHotSpotVMStructs");
	uint64_t stride = exported(reader, "gHotSpotVMStructEntryArrayStride");
	uint64_t type_at = exported(reader, "gHotSpotVMStructEntryTypeNameOffset");
	uint64_t field_at = exported(reader, "gHotSpotVMStructEntryFieldNameOffset");
	uint64_t is_static_at = exported(reader, "gHotSpotVMStructEntryIsStaticOffset");
	uint64_t offset_at = exported(reader, "gHotSpotVMStructEntryOffsetOffset");
	uint64_t address_at = exported(reader, "gHotSpotVMStructEntryAddressOffset");
	char name[2 * NAME_SIZE + 2];
	size_t rows = 0, type_length = 0;
	bool wanted = false;

	for (uint64_t type, last_type = 0;
	     rows < MAX_ROWS && (type = pi_memory_word(memory, row + type_at));
	     rows++, row += stride) {
		if (type != last_type) {
			pi_memory_string(memory, type, name, NAME_SIZE);
			type_length = strlen(name);
			memcpy(name + type_length, "::", 3);
			wanted = find_entry(name, true) != NULL;
			last_type = type;
		}
		if (!wanted)
			continue;
		pi_memory_string(memory, pi_memory_word(memory, row + field_at),
				 name + type_length + 2, NAME_SIZE);
		const struct entry *entry = find_entry(name, false);
		bool is_static = pi_memory_number(memory, row + is_static_at, 4) != 0;
		if (entry)
			*value_of(reader->layout, entry) =
				pi_memory_word(memory, row + (is_static ? address_at : offset_at));
	}
	return rows;
}

static void read_sizes(struct reader *reader)
{
	struct pi_memory *memory = reader->memory;
	uint64_t row = exported(reader, "gHotSpotVMTypes");
	uint64_t stride = exported(reader, "gHotSpotVMTypeEntryArrayStride");
	uint64_t type_at = exported(reader, "gHotSpotVMTypeEntryTypeNameOffset");
	uint64_t size_at = exported(reader, "gHotSpotVMTypeEntrySizeOffset");
	char name[NAME_SIZE];

	for (uint64_t type, rows = 0;
	     rows < MAX_ROWS && (type = pi_memory_word(memory, row + type_at));
	     rows++, row += stride) {
		pi_memory_string(memory, type, name, sizeof(name));
		const struct entry *entry = find_entry(name, false);
		if (entry)
			*value_of(reader->layout, entry) = pi_memory_word(memory, row + size_at);
	}
}

/* Each release has one entry of each of these pairs. */
static const char *missing_alternative(const struct pi_layout *layout)
{
	if (layout->heap_list == PI_ABSENT && layout->only_heap == PI_ABSENT)
		return "CodeCache::_heaps";
	if (layout->blob_code_begin == PI_ABSENT && layout->blob_code_offset == PI_ABSENT)
		return "CodeBlob::_code_offset";
	if (layout->nmethod_entry == PI_ABSENT && layout->nmethod_entry_offset == PI_ABSENT)
		return "nmethod::_verified_entry_offset";
	if (layout->nmethod_deopt == PI_ABSENT && layout->nmethod_deopt_offset == PI_ABSENT)
		return "nmethod::_deopt_handler_offset";
	if (layout->nmethod_scopes == PI_ABSENT && layout->nmethod_scopes_offset == PI_ABSENT)
		return "nmethod::_scopes_data_offset";
	if (layout->nmethod_metadata_offset == PI_ABSENT && layout->blob_mutable_data == PI_ABSENT)
		return "CodeBlob::_mutable_data";
	if (layout->nmethod_dependencies_offset == PI_ABSENT &&
	    layout->nmethod_immutable_data == PI_ABSENT)
		return "nmethod::_immutable_data";
	return NULL;
}

int pi_layout_read(struct pi_memory *memory, struct pi_elf *libjvm, uint64_t bias,
		   struct pi_layout *layout, struct pi_err *err)
{
	struct reader reader = { memory, libjvm, bias, layout, NULL };

	memset(layout, 0xff, sizeof(*layout));
	size_t rows = read_fields(&reader);
	read_sizes(&reader);
	if (!reader.missing && (rows == 0 || memory->error))
		return pi_fail(err, EAGAIN, "its tables cannot be read");
	for (size_t i = 0; i < PI_COUNT(entries) && !reader.missing; i++)
		if (entries[i].needed && *value_of(layout, &entries[i]) == PI_ABSENT)
			reader.missing = entries[i].theirs;
	const char *missing = reader.missing ? reader.missing : missing_alternative(layout);
	if (missing)
		return pi_fail(err, ENOENT, "it does not export %.*s", (int)strcspn(missing, "|"),
			       missing);
	return 0;
}
