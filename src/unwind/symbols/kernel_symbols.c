#include "unwind/symbols/kernel_symbols.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/vector.h"
#include "sys/runtime_dir.h"
#include "unwind/elf/paged_file.h"
#include "unwind/symbols/kallsyms.h"

#define CACHE_NAME "kernel-symbols"
#define CACHE_MAGIC "PIKSYM01"
#define REREAD_AFTER (10 * PI_SECOND)
#define NO_NAME UINT32_MAX

/* The list gives no sizes. Outside the core, a longer gap than this is taken for a hole. */
#define MAX_LOADED_FUNCTION (UINT64_C(64) << 10)
#define KERNEL_PAGE 4096

/* A table is this header, its entries by address, and their names. The cache file is one. */
struct header {
	char magic[8];
	char boot_id[40];
	uint64_t count, names_size;
};

/* A symbol, which reaches up to the next entry. */
struct entry {
	uint64_t address;
	uint32_t name;	/* an offset, or NO_NAME for what is not a function */
	uint32_t owner; /* differs between modules */
};

struct table {
	struct pi_paged_file file;
	uint64_t count;
};

struct draft {
	PI_VECTOR(struct entry) entries;
	PI_VECTOR(char) names;
	bool failed;
};

struct pi_kernel_symbols {
	char *list_path;
	struct header header; /* with no counts */
	struct table core;
	struct table loaded; /* modules and BPF programs */
	bool core_read;
	uint64_t reread_at;
};

static void draft_add(struct draft *draft, uint64_t address, const char *name, uint32_t owner)
{
	size_t offset = draft->names.count;
	size_t size = name ? strlen(name) + 1 : 0;
	struct entry entry = { address, name ? (uint32_t)offset : NO_NAME, owner };

	if (!pi_vector_reserve(&draft->names, offset + size) ||
	    !pi_vector_push(&draft->entries, entry)) {
		draft->failed = true;
	} else if (name) {
		memcpy(draft->names.items + offset, name, size);
		draft->names.count += size;
	}
}

static void table_clear(struct table *table)
{
	pi_paged_file_close(&table->file);
	table->count = 0;
}

/* Replaces the table, and releases the draft. */
static void table_from_draft(struct table *table, struct header header, struct draft *draft)
{
	size_t entry_bytes = draft->entries.count * sizeof(struct entry);
	size_t size = sizeof(header) + entry_bytes + draft->names.count;
	char *image = !draft->failed && draft->names.count > 0 ? malloc(size) : NULL;

	table_clear(table);
	if (image) {
		header.count = draft->entries.count;
		header.names_size = draft->names.count;
		memcpy(image, &header, sizeof(header));
		memcpy(image + sizeof(header), draft->entries.items, entry_bytes);
		memcpy(image + sizeof(header) + entry_bytes, draft->names.items, header.names_size);
		pi_paged_file_from_image(&table->file, image, size);
		table->count = header.count;
	}
	free(draft->entries.items);
	free(draft->names.items);
}

static bool table_entry(struct table *table, uint64_t index, struct entry *entry)
{
	uint64_t offset = sizeof(struct header) + index * sizeof(*entry);
	const void *bytes = pi_paged_file_view(&table->file, offset, sizeof(*entry));

	if (bytes)
		memcpy(entry, bytes, sizeof(*entry));
	return bytes != NULL;
}

/* The entries on either side of the address. `after` is zeroed if there is none. */
static bool table_find(struct table *table, uint64_t address, struct entry *before,
		       struct entry *after)
{
	uint64_t low = 0;
	uint64_t high = table->count;

	*before = *after = (struct entry){ 0 };
	while (low < high) {
		uint64_t middle = (low + high) / 2;
		struct entry entry;
		if (!table_entry(table, middle, &entry))
			return false;
		if (entry.address <= address) {
			*before = entry;
			low = middle + 1;
		} else {
			*after = entry;
			high = middle;
		}
	}
	return low > 0;
}

static const char *table_name(struct table *table, const struct entry *entry)
{
	uint64_t names = sizeof(struct header) + table->count * sizeof(*entry);

	if (entry->name == NO_NAME)
		return NULL;
	return pi_paged_file_string(&table->file, names + entry->name, PI_FILE_PAGE);
}

static bool is_valid_cache(struct pi_paged_file *file, const struct header *wanted,
			   struct header *header)
{
	if (!pi_paged_file_read(file, 0, header, sizeof(*header)))
		return false;

	uint64_t body = file->size - sizeof(*header);
	return memcmp(header, wanted, offsetof(struct header, count)) == 0 && header->count > 0 &&
	       header->count <= body / sizeof(struct entry) &&
	       header->names_size == body - header->count * sizeof(struct entry);
}

/* Negative if there is to be no cache. */
static int open_cache_folder(const struct pi_kernel_symbols *symbols)
{
	struct pi_err ignored;

	return symbols->header.boot_id[0] ? pi_runtime_dir_open(&ignored) : -1;
}

static bool load_cache(struct pi_kernel_symbols *symbols)
{
	PI_CLEANUP(pi_close) int dir = open_cache_folder(symbols);
	struct table cached = { 0 };
	struct pi_err ignored;
	struct header header;

	if (dir < 0)
		return false;

	int fd = openat(dir, CACHE_NAME, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
	if (fd < 0)
		return false;
	if (pi_paged_file_open(&cached.file, fd, &ignored) < 0 ||
	    !is_valid_cache(&cached.file, &symbols->header, &header)) {
		table_clear(&cached);
		return false;
	}
	/* Cleaners of the temporary folder and backups touch files. */
	pi_paged_file_set_signature(&cached.file, offsetof(struct header, boot_id),
				    sizeof(header.boot_id));
	cached.count = header.count;
	table_clear(&symbols->core);
	symbols->core = cached;
	return true;
}

static bool save_cache(struct pi_kernel_symbols *symbols)
{
	PI_CLEANUP(pi_close) int dir = open_cache_folder(symbols);
	const struct pi_paged_file *image = &symbols->core.file;
	struct pi_err ignored;

	return dir >= 0 &&
	       pi_runtime_dir_write(dir, CACHE_NAME, image->bytes, image->size, &ignored) == 0;
}

/* The core is listed first and by address, with the best of several names first. */
static void read_core(struct pi_kernel_symbols *symbols)
{
	struct draft draft = { 0 };
	struct pi_kallsyms_line line;
	struct pi_kallsyms list;
	uint64_t previous = 0;
	bool whole = false;

	if (!pi_kallsyms_open(&list, symbols->list_path))
		return;
	while (!whole && pi_kallsyms_next(&list, &line) && !line.owner) {
		whole = strcmp(line.name, "_etext") == 0;
		if (whole || (line.is_code && line.address > previous)) {
			draft_add(&draft, line.address, whole ? NULL : line.name, 0);
			previous = line.address;
		}
	}
	pi_kallsyms_close(&list);
	table_from_draft(&symbols->core, symbols->header, &draft);
	/* Going over to the file gives back the megabytes of the image. */
	if (whole && symbols->core.count > 0 && save_cache(symbols))
		load_cache(symbols);
}

/* At one address, the function that was listed first comes last, where a search finds it. */
static int compare_entries(const void *a, const void *b)
{
	const struct entry *left = a;
	const struct entry *right = b;

	if (left->address != right->address)
		return left->address < right->address ? -1 : 1;
	return (left->name < right->name) - (left->name > right->name);
}

static uint32_t hash_owner(const char *owner)
{
	uint32_t hash = 0;

	for (; *owner; owner++)
		hash = hash * 31 + (unsigned char)*owner;
	return hash;
}

static void read_loaded(struct pi_kernel_symbols *symbols)
{
	struct draft draft = { 0 };
	struct pi_kallsyms_line line;
	struct pi_kallsyms list;

	if (!pi_kallsyms_open(&list, symbols->list_path))
		return;
	while (pi_kallsyms_next(&list, &line))
		if (line.owner)
			draft_add(&draft, line.address, line.is_code ? line.name : NULL,
				  hash_owner(line.owner));
	pi_kallsyms_close(&list);
	if (draft.entries.count > 0)
		qsort(draft.entries.items, draft.entries.count, sizeof(struct entry),
		      compare_entries);
	table_from_draft(&symbols->loaded, symbols->header, &draft);
}

static const char *find_loaded(struct pi_kernel_symbols *symbols, uint64_t address)
{
	struct entry before;
	struct entry after;

	if (pi_now() >= symbols->reread_at) {
		read_loaded(symbols);
		symbols->reread_at = pi_now() + REREAD_AFTER;
	}
	if (!table_find(&symbols->loaded, address, &before, &after))
		return NULL;

	/* Of a module's last function, only the page in which it starts is surely the module's. */
	bool is_last =
		after.owner != before.owner || after.address - before.address > MAX_LOADED_FUNCTION;
	if (is_last && address / KERNEL_PAGE != before.address / KERNEL_PAGE)
		return NULL;
	return table_name(&symbols->loaded, &before);
}

const char *pi_kernel_symbols_find(struct pi_kernel_symbols *symbols, uint64_t address)
{
	struct entry before;
	struct entry after;

	if (!symbols->core_read) {
		symbols->core_read = true;
		read_core(symbols);
	}
	if (table_find(&symbols->core, address, &before, &after) && after.address != 0)
		return table_name(&symbols->core, &before);
	/* Kernel addresses have the top bit set. No other is worth reading the list for. */
	return address >> 63 ? find_loaded(symbols, address) : NULL;
}

/* Hidden addresses are listed as 0. */
static bool shows_addresses(const char *list_path)
{
	struct pi_kallsyms_line line;
	struct pi_kallsyms list;
	bool found = false;

	if (!pi_kallsyms_open(&list, list_path))
		return false;
	while (!found && pi_kallsyms_next(&list, &line))
		found = line.is_code;
	pi_kallsyms_close(&list);
	return found && line.address != 0;
}

static struct header this_boot(const char *boot_id_path)
{
	PI_CLEANUP(pi_close) int fd = open(boot_id_path, O_RDONLY | O_CLOEXEC);
	struct header header = { .magic = CACHE_MAGIC };

	if (fd >= 0 && read(fd, header.boot_id, sizeof(header.boot_id)) < 0)
		header.boot_id[0] = '\0';
	return header;
}

struct pi_kernel_symbols *pi_kernel_symbols_new_from(const char *list_path,
						     const char *boot_id_path)
{
	if (!shows_addresses(list_path))
		return NULL;

	struct pi_kernel_symbols *symbols = calloc(1, sizeof(*symbols));
	if (!symbols)
		return NULL;
	symbols->core.file.fd = -1;
	symbols->loaded.file.fd = -1;
	symbols->header = this_boot(boot_id_path);
	symbols->list_path = strdup(list_path);
	if (!symbols->list_path) {
		free(symbols);
		return NULL;
	}
	symbols->core_read = load_cache(symbols);
	return symbols;
}

struct pi_kernel_symbols *pi_kernel_symbols_new(void)
{
	return pi_kernel_symbols_new_from("/proc/kallsyms", "/proc/sys/kernel/random/boot_id");
}

void pi_kernel_symbols_free(struct pi_kernel_symbols *symbols)
{
	if (!symbols)
		return;
	table_clear(&symbols->core);
	table_clear(&symbols->loaded);
	free(symbols->list_path);
	free(symbols);
}
