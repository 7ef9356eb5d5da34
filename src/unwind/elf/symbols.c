#include "unwind/elf/symbols.h"

/* Tables pass through a buffer that is small enough to stay in the CPU's cache. */
#define BATCH_BYTES (48 << 10)
#define BATCH_SYMBOLS (BATCH_BYTES / sizeof(Elf64_Sym))

/* Marks a version that is kept only for programs linked long ago. */
#define VERSION_HIDDEN 0x8000

struct pi_elf_symbols pi_elf_symbols_full(struct pi_elf_layout *layout)
{
	return (struct pi_elf_symbols){ .layout = layout,
					.table = layout->parts[PI_ELF_SYMTAB],
					.strings = layout->parts[PI_ELF_STRTAB] };
}

struct pi_elf_symbols pi_elf_symbols_exported(struct pi_elf_layout *layout)
{
	return (struct pi_elf_symbols){ .layout = layout,
					.table = layout->parts[PI_ELF_DYNSYM],
					.strings = layout->parts[PI_ELF_DYNSTR],
					.versions = layout->parts[PI_ELF_VERSIONS] };
}

static size_t read_batch(struct pi_elf_symbols *symbols, uint64_t first, Elf64_Sym *batch)
{
	return pi_elf_part_read(symbols->layout, &symbols->table, first, batch, sizeof(*batch),
				BATCH_SYMBOLS);
}

/* Assembly code often leaves its functions without a type. */
static bool may_be_code(const Elf64_Sym *entry)
{
	unsigned type = ELF64_ST_TYPE(entry->st_info);

	return (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE) &&
	       entry->st_name != 0 && entry->st_shndx != SHN_UNDEF && entry->st_shndx != SHN_ABS;
}

static const struct pi_ranges *code_ranges(struct pi_elf_symbols *symbols)
{
	Elf64_Sym batch[BATCH_SYMBOLS];
	size_t count;

	if (symbols->indexed)
		return &symbols->code;
	symbols->indexed = true;
	pi_ranges_init(&symbols->code, symbols->layout->code_start, symbols->layout->code_end,
		       symbols->table.size / sizeof(Elf64_Sym));
	for (uint64_t first = 0; (count = read_batch(symbols, first, batch)); first += count)
		for (const Elf64_Sym *entry = batch; entry < batch + count; entry++)
			if (may_be_code(entry))
				pi_ranges_add(&symbols->code, entry->st_value, entry->st_size,
					      entry->st_name, entry->st_info);
	pi_ranges_finish(&symbols->code);
	return &symbols->code;
}

/* Assemblers and linkers mark places with names such as $x, .L5 and .annobin_init.c. */
static bool is_marker(const char *name, unsigned info)
{
	return !name[0] || (ELF64_ST_TYPE(info) == STT_NOTYPE && strchr("$.", name[0]));
}

/* Lower is better: the name that the programmer is likely to have written. */
static uint64_t name_rank(const char *name, unsigned info)
{
	uint64_t rank = ELF64_ST_TYPE(info) == STT_NOTYPE;

	rank = rank << 1 | (ELF64_ST_BIND(info) == STB_LOCAL);
	rank = rank << 24 | strspn(name, "_");
	rank = rank << 1 | (ELF64_ST_BIND(info) == STB_WEAK);
	return rank << 24 | strcspn(name, "@");
}

static bool is_better(const char *name, unsigned info, const char *other, unsigned other_info)
{
	uint64_t rank = name_rank(name, info);
	uint64_t other_rank = name_rank(other, other_info);

	return rank != other_rank ? rank < other_rank : strcmp(name, other) < 0;
}

/* Names a range by the best of its aliases that have at least this size. */
static bool describe(struct pi_elf_symbols *symbols, const struct pi_range *range,
		     uint64_t min_size, struct pi_symbol *symbol)
{
	struct pi_symbol best = { 0 };
	unsigned best_info = 0;

	for (; range; range = pi_ranges_next_alias(&symbols->code, range)) {
		const char *name =
			pi_elf_part_string(symbols->layout, &symbols->strings, range->value);
		if (range->size < min_size || !name || is_marker(name, range->tag))
			continue;
		if (!best.name || is_better(name, range->tag, best.name, best_info)) {
			best = (struct pi_symbol){ name, symbols->code.base + range->start,
						   range->size };
			best_info = range->tag;
		}
	}
	if (best.name)
		*symbol = best;
	return best.name != NULL;
}

bool pi_elf_symbols_containing(struct pi_elf_symbols *symbols, uint64_t address,
			       struct pi_symbol *symbol)
{
	const struct pi_range *range = pi_ranges_containing(code_ranges(symbols), address);

	return range &&
	       describe(symbols, range, address - symbols->code.base - range->start + 1, symbol);
}

bool pi_elf_symbols_unsized(struct pi_elf_symbols *symbols, uint64_t low, uint64_t address,
			    struct pi_symbol *symbol)
{
	const struct pi_range *range = pi_ranges_nearest(code_ranges(symbols), low, address);

	return describe(symbols, range, 0, symbol) && symbol->size == 0;
}

bool pi_elf_symbols_variable(struct pi_elf_symbols *symbols, uint64_t address,
			     struct pi_symbol *symbol)
{
	Elf64_Sym batch[BATCH_SYMBOLS];
	size_t count;

	for (uint64_t first = 0; (count = read_batch(symbols, first, batch)); first += count) {
		for (const Elf64_Sym *entry = batch; entry < batch + count; entry++) {
			if (ELF64_ST_TYPE(entry->st_info) != STT_OBJECT ||
			    address - entry->st_value >= entry->st_size)
				continue;
			*symbol = (struct pi_symbol){ pi_elf_part_string(symbols->layout,
									 &symbols->strings,
									 entry->st_name),
						      entry->st_value, entry->st_size };
			return symbol->name != NULL;
		}
	}
	return false;
}

/* Ascending. Linkers let a name share the end of a longer one, so there may be many. */
typedef PI_VECTOR(uint32_t) string_offsets;

static void find_string(struct pi_elf_symbols *symbols, const char *name, string_offsets *offsets)
{
	char batch[BATCH_BYTES];
	size_t size = strlen(name) + 1;

	/* Batches overlap, so that each place is whole in exactly one of them. */
	for (uint64_t first = 0; first <= UINT32_MAX - sizeof(batch);) {
		size_t count = pi_elf_part_read(symbols->layout, &symbols->strings, first, batch, 1,
						sizeof(batch));
		if (count < size)
			return;
		for (const char *at = batch;
		     (at = memmem(at, count - (size_t)(at - batch), name, size)); at += size)
			if (!pi_vector_push(offsets, (uint32_t)(first + (size_t)(at - batch))))
				return;
		first += count - (size - 1);
	}
}

static int compare_offsets(const void *a, const void *b)
{
	uint32_t left = *(const uint32_t *)a;
	uint32_t right = *(const uint32_t *)b;

	return (left > right) - (left < right);
}

/* False if another symbol of the same name would be the better answer. */
static bool is_default(struct pi_elf_symbols *symbols, uint64_t index, const Elf64_Sym *entry)
{
	Elf64_Versym version = 0;

	pi_elf_part_entry(symbols->layout, &symbols->versions, index, &version, sizeof(version));
	return ELF64_ST_BIND(entry->st_info) != STB_LOCAL && !(version & VERSION_HIDDEN);
}

static bool find_entry(struct pi_elf_symbols *symbols, const string_offsets *names,
		       Elf64_Sym *found)
{
	Elf64_Sym batch[BATCH_SYMBOLS];
	bool any = false;
	size_t count;

	for (uint64_t first = 0; (count = read_batch(symbols, first, batch)); first += count) {
		for (size_t i = 0; i < count; i++) {
			if (batch[i].st_shndx == SHN_UNDEF ||
			    !bsearch(&batch[i].st_name, names->items, names->count,
				     sizeof(*names->items), compare_offsets))
				continue;
			*found = batch[i];
			if (is_default(symbols, first + i, found))
				return true;
			any = true;
		}
	}
	return any;
}

bool pi_elf_symbols_named(struct pi_elf_symbols *symbols, const char *name,
			  struct pi_symbol *symbol)
{
	string_offsets offsets = { 0 };
	Elf64_Sym entry = { 0 };

	if (name[0])
		find_string(symbols, name, &offsets);
	bool found = offsets.count > 0 && find_entry(symbols, &offsets, &entry);
	free(offsets.items);
	if (!found)
		return false;

	name = pi_elf_part_string(symbols->layout, &symbols->strings, entry.st_name);
	if (name)
		*symbol = (struct pi_symbol){ name, entry.st_value, entry.st_size };
	return name != NULL;
}

void pi_elf_symbols_trim(struct pi_elf_symbols *symbols)
{
	pi_ranges_clear(&symbols->code);
	symbols->indexed = false;
}
