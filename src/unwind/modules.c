#include "unwind/modules.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "unwind/elf/debug_file.h"
#include "unwind/elf/loaded_image.h"

#define MEMORY_BUDGET ((size_t)20 << 20)
#define MAX_UNUSED 128

static void forget_sites(struct pi_loaded_module *module)
{
	pi_map_clear(&module->sites);
	pi_arena_clear(&module->arena);
}

static void free_module(struct pi_loaded_module *module)
{
	forget_sites(module);
	pi_elf_free(module->elf);
	free(module->path);
	free(module);
}

void pi_modules_release(struct pi_modules *modules)
{
	for (size_t i = 0; i < modules->all.count; i++)
		free_module(modules->all.items[i]);
	free(modules->all.items);
}

/* Opens the path only if it still leads to the mapped file, and never a device or a FIFO. */
static int open_if_mapped(const char *path, const struct pi_mapping_info *mapping,
			  struct stat *file)
{
	/* The device is not compared: overlayfs and btrfs give another in stat() than in the
	 * mappings. */
	if (stat(path, file) < 0 || !S_ISREG(file->st_mode) || file->st_ino != mapping->inode)
		return -1;
	return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

static int open_mapped_file(pid_t pid, const char *root, const struct pi_mapping_info *mapping,
			    struct stat *file)
{
	char path[PATH_MAX + 32];

	snprintf(path, sizeof(path), "%s%s", root, mapping->path);
	int fd = open_if_mapped(path, mapping, file);
	if (fd < 0) /* the process has ended, or changed its root */
		fd = open_if_mapped(mapping->path, mapping, file);
	if (fd < 0) { /* these two reach a deleted file; the second needs privilege */
		snprintf(path, sizeof(path), "/proc/%d/exe", pid);
		fd = open_if_mapped(path, mapping, file);
	}
	if (fd < 0) {
		snprintf(path, sizeof(path), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid,
			 mapping->start, mapping->end);
		fd = open_if_mapped(path, mapping, file);
	}
	return fd;
}

int pi_open_mapped_file(struct pi_memory *memory, const struct pi_mapping_info *mapping)
{
	char root[32];

	snprintf(root, sizeof(root), "/proc/%d/root", pi_memory_task(memory));
	return open_mapped_file(pi_memory_task(memory), root, mapping, &(struct stat){ 0 });
}

/* A version of 0 is that of a file that cannot be opened, which matches one that we hold open. */
static struct pi_loaded_module *find_module(struct pi_modules *modules,
					    const struct pi_mapping_info *mapping, uint64_t version)
{
	for (size_t i = modules->all.count; i-- > 0;) {
		struct pi_loaded_module *module = modules->all.items[i];
		if (module->inode != mapping->inode || module->device != mapping->device)
			continue;
		if (version ? module->version == version
			    : module->version || module->users || !module->inode)
			return module;
	}
	return NULL;
}

static struct pi_loaded_module *add_module(struct pi_modules *modules,
					   const struct pi_mapping_info *mapping, uint64_t version)
{
	size_t length = strlen(mapping->path);
	struct pi_loaded_module *module = calloc(1, sizeof(*module));

	if (!module)
		return NULL;
	if (pi_mapping_is_deleted(mapping))
		length -= strlen(PI_DELETED);
	module->path = strndup(mapping->path, length);
	module->device = mapping->device;
	module->inode = mapping->inode;
	module->version = version;
	if (!module->path || !pi_vector_push(&modules->all, module)) {
		free_module(module);
		return NULL;
	}
	return module;
}

static struct pi_elf *read_elf(int fd, const char *root, const char *path, struct pi_memory *memory,
			       const struct pi_mapping_info *mapping)
{
	struct pi_elf *elf = NULL;
	struct pi_err ignored; /* its frames show as file plus offset */

	if (fd >= 0)
		return pi_elf_open(fd, root, path, &elf, &ignored) == 0 ? elf : NULL;
	return pi_loaded_image_read(memory, mapping);
}

/* A file that was written over keeps its inode. */
static uint64_t version_of(const struct stat *file)
{
	return (pi_timespec_ns(file->st_mtim) + (uint64_t)file->st_size) | 1;
}

/* Nearly every mapping of a new process is of a file that we have, and one stat() shows that. */
static struct pi_loaded_module *find_unchanged(struct pi_modules *modules,
					       const struct pi_mapping_info *mapping)
{
	struct stat file;

	return stat(mapping->path, &file) == 0 && file.st_ino == mapping->inode &&
			       file.st_dev == mapping->device
		       ? find_module(modules, mapping, version_of(&file))
		       : NULL;
}

struct pi_loaded_module *pi_modules_open(struct pi_modules *modules, struct pi_memory *memory,
					 const struct pi_mapping_info *mapping)
{
	bool vdso = strcmp(mapping->path, "[vdso]") == 0;
	struct stat file;
	char root[32];

	if (!vdso && (mapping->inode == 0 || mapping->path[0] != '/'))
		return NULL;

	struct pi_loaded_module *module = vdso ? NULL : find_unchanged(modules, mapping);
	if (module) {
		module->users++;
		return module;
	}
	snprintf(root, sizeof(root), "/proc/%d/root", pi_memory_task(memory));
	PI_CLEANUP(pi_close)
	int fd = vdso ? -1 : open_mapped_file(pi_memory_task(memory), root, mapping, &file);
	uint64_t version = fd < 0 ? 0 : version_of(&file);

	module = find_module(modules, mapping, version);
	if (!module && (module = add_module(modules, mapping, version))) {
		module->elf = vdso ? pi_loaded_image_vdso()
				   : read_elf(fd, root, module->path, memory, mapping);
		fd = -1;
	}
	if (module)
		module->users++;
	return module;
}

static uint32_t add_text(struct pi_names *names, const char *text)
{
	return *text ? pi_names_add_string(names, text, strlen(text)) : 0;
}

static uint32_t symbolize(struct pi_modules *modules, struct pi_loaded_module *module,
			  uint64_t address, uint64_t start)
{
	struct pi_function function = { .kind = PI_FUNCTION_NATIVE, .address = start };
	struct pi_names *names = modules->names;
	struct pi_symbol symbol;

	if (!module->id) {
		struct pi_module named = { .path = add_text(names, module->path) };
		named.build_id = module->elf ? add_text(names, pi_elf_build_id(module->elf)) : 0;
		module->id = pi_names_add_module(names, named);
		modules->have_debug_info |= module->elf && !pi_is_plumbing(module->path) &&
					    pi_elf_has_debug_info(module->elf);
	}
	function.module = module->id;
	if (module->elf && pi_elf_function_at(module->elf, address, &symbol)) {
		function.name = add_text(names, symbol.name);
		function.address = symbol.address;
	}
	return pi_names_add_frame(names, (struct pi_frame){
						 .function = pi_names_add_function(names, function),
						 .position = (uint32_t)(address - function.address),
					 });
}

const struct pi_native_site *pi_modules_site(struct pi_modules *modules,
					     struct pi_loaded_module *module, uint64_t address)
{
	struct pi_map_slot *slot = pi_map_find(&module->sites, address + 1);

	if (slot)
		return slot->pointer;

	struct pi_native_site *site = pi_arena_alloc(&module->arena, sizeof(*site));
	if (!site || !(slot = pi_map_put(&module->sites, address + 1)))
		return NULL;
	struct pi_cfi_range range;
	site->rule = module->elf ? pi_cfi_find(module->elf, address, &module->arena, &range) : NULL;
	site->signal_frame = site->rule && range.signal_frame;
	/* Without a symbol, the unwind entry still tells which samples share a function. */
	uint64_t start = site->rule ? range.start : address;
	/* A signal trampoline may start just after the byte that its return address stands for. */
	site->frame = symbolize(modules, module, PI_MAX(address, start), start);
	site->named = pi_names_function(modules->names,
					pi_names_frame(modules->names, site->frame)->function)
			      ->name != 0;
	slot->pointer = site;
	return site;
}

static size_t bytes_of(const struct pi_loaded_module *module)
{
	return (module->elf ? pi_elf_bytes(module->elf) : 0) + module->arena.total +
	       module->sites.capacity * sizeof(*module->sites.slots);
}

void pi_modules_tidy(struct pi_modules *modules)
{
	size_t unused = 0, bytes = 0, kept = 0;

	for (size_t i = 0; i < modules->all.count; i++) {
		unused += modules->all.items[i]->users == 0;
		bytes += bytes_of(modules->all.items[i]);
	}
	for (size_t i = 0; i < modules->all.count; i++) {
		struct pi_loaded_module *module = modules->all.items[i];
		size_t before = bytes_of(module);
		if (module->users == 0 && (unused > MAX_UNUSED || bytes > MEMORY_BUDGET)) {
			unused--;
			bytes -= before;
			free_module(module);
			continue;
		}
		if (bytes > MEMORY_BUDGET && before > MEMORY_BUDGET / 64) {
			if (module->arena.total > MEMORY_BUDGET / 8)
				forget_sites(module);
			if (module->elf)
				pi_elf_trim(module->elf);
			bytes -= before - bytes_of(module);
		}
		modules->all.items[kept++] = module;
	}
	modules->all.count = kept;
}

void pi_modules_switch_names(struct pi_modules *modules, struct pi_names *names)
{
	modules->names = names;
	for (size_t i = 0; i < modules->all.count; i++) {
		forget_sites(modules->all.items[i]);
		modules->all.items[i]->id = 0;
	}
}
