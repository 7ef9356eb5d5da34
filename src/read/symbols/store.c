#include "read/symbols/store.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <stdio.h>

#include "read/views/annotate/files.h"
#include "unwind/elf/debug_file.h"

#define MOST_FILES 1000000

struct pi_symbol_file {
	char *path;
	size_t previous; /* with the same id, from 1; or 0 */
};

struct search {
	struct pi_symbol_store *store;
	const char *build_id;
	struct pi_module_symbols found;
	bool has_table; /* a full one, in found.elf */
	bool wants_lines;
};

/* Clear the layout after any result. */
static bool open_layout(const char *path, struct pi_elf_layout *layout)
{
	struct pi_err ignored;
	int fd = pi_open_regular(path, &(uint64_t){ 0 }, &ignored);

	*layout = (struct pi_elf_layout){ .file.fd = -1 };
	return fd >= 0 && pi_paged_file_open(&layout->file, fd, &ignored) == 0 &&
	       pi_elf_layout_read(layout, &ignored) == 0;
}

static bool add_file(struct pi_symbol_store *store, const char *path)
{
	struct pi_elf_layout layout;
	bool added = true;

	if (open_layout(path, &layout) && *layout.build_id) {
		struct pi_sum *last =
			pi_tally_add(&store->ids, layout.build_id, strlen(layout.build_id), 0);
		PI_CLEANUP(free) char *copy = strdup(path);

		added = last && copy && pi_vector_reserve(&store->files, store->files.count + 1);
		if (added) {
			store->files.items[store->files.count++] =
				(struct pi_symbol_file){ pi_take(copy), last->value };
			last->value = store->files.count;
		}
	}
	pi_elf_layout_clear(&layout);
	return added;
}

int pi_symbol_store_add_folder(struct pi_symbol_store *store, const char *folder,
			       struct pi_err *err)
{
	FTS *walk = fts_open((char *[]){ (char *)folder, NULL },
			     FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
	int rc = walk ? 0 : pi_fail(err, errno, "%s: %m", folder);
	size_t count = 0;

	for (const FTSENT *file; rc == 0 && (file = fts_read(walk));) {
		if (file->fts_level == 0 && file->fts_errno)
			rc = pi_fail(err, file->fts_errno, "%s: %s", folder,
				     strerror(file->fts_errno));
		else if (++count > MOST_FILES)
			rc = pi_fail(err, E2BIG, "%s has more than a million files", folder);
		else if ((file->fts_info == FTS_F || file->fts_info == FTS_SL) &&
			 !add_file(store, file->fts_path))
			rc = pi_fail(err, ENOMEM, "out of memory");
	}
	if (walk)
		fts_close(walk);
	return rc;
}

static void take_layout(struct search *search, const struct pi_elf_layout *layout, const char *path)
{
	struct pi_module_symbols *found = &search->found;
	bool has_table = layout->parts[PI_ELF_SYMTAB].size > 0;
	struct pi_elf *elf;
	struct pi_err err, warning;

	if ((!found->elf || (has_table && !search->has_table)) &&
	    pi_elf_open(fcntl(layout->file.fd, F_DUPFD_CLOEXEC, 0), "", path, &elf, &err) == 0) {
		pi_elf_free(found->elf);
		found->elf = elf;
		search->has_table = has_table;
	}
	if (found->source || layout->parts[PI_ELF_DEBUG_INFO].size == 0 || !search->wants_lines)
		return;
	found->fd = fcntl(layout->file.fd, F_DUPFD_CLOEXEC, 0);
	if ((found->source = pi_source_open(found->fd, &err)))
		return;
	pi_close(found->fd);
	found->fd = -1;
	pi_err_set(&warning, "%s gives no lines or inlined functions: %s", path, err.msg);
	search->store->warn(warning.msg);
}

/* Tries the file at `path` below `root`, and the debug file that it names. */
static void try_file(struct search *search, const char *root, const char *path)
{
	struct pi_elf_layout layout, debug = { .file.fd = -1 };
	char whole[PATH_MAX];

	if (search->has_table && (search->found.source || !search->wants_lines))
		return;
	snprintf(whole, sizeof(whole), "%s%s", root, path);
	if (open_layout(whole, &layout) && strcmp(layout.build_id, search->build_id) == 0) {
		take_layout(search, &layout, whole);
		if (!search->found.source && pi_elf_debug_file_open(&layout, root, path, &debug))
			take_layout(search, &debug, whole);
	}
	pi_elf_layout_clear(&layout);
	pi_elf_layout_clear(&debug);
}

/* The library brings curl and its dependencies, which no other command should wait for. */
static void ask_debuginfod(struct search *search)
{
	void *library = dlopen("libdebuginfod.so.1", RTLD_LAZY);
	void *(*begin)(void) = library ? dlsym(library, "debuginfod_begin") : NULL;
	void *client = begin ? begin() : NULL;
	char *path = NULL;

	if (!client) {
		search->store->asks_debuginfod = false;
		search->store->warn(
			"DEBUGINFOD_URLS is not used, since libdebuginfod.so.1 is not installed");
		return;
	}

	int (*find)(void *, const char *, int, char **) =
		dlsym(library, "debuginfod_find_debuginfo");
	void (*end)(void *) = dlsym(library, "debuginfod_end");
	int fd = find(client, search->build_id, 0, &path);
	if (fd >= 0)
		try_file(search, "", path);
	else if (fd != -ENOENT) {
		struct pi_err warning;

		pi_err_set(&warning, "the servers of DEBUGINFOD_URLS are not asked again: %s",
			   strerror(-fd));
		search->store->asks_debuginfod = false;
		search->store->warn(warning.msg);
	}
	pi_close(fd);
	free(path);
	end(client);
}

static struct pi_module_symbols look_for(struct pi_symbol_store *store, const char *path,
					 const char *build_id, uint32_t pid)
{
	const struct pi_sum *last = pi_tally_find(&store->ids, build_id, strlen(build_id));
	struct search search = { store, build_id, .found.fd = -1,
				 .wants_lines = !pi_is_plumbing(path) };
	char place[PATH_MAX];

	for (size_t i = last ? last->value : 0; i > 0; i = store->files.items[i - 1].previous)
		try_file(&search, "", store->files.items[i - 1].path);
	if (*path == '/' && (*build_id || store->is_fresh))
		try_file(&search, "", path);
	snprintf(place, sizeof(place), "/proc/%u/root", pid);
	if (*path == '/' && *build_id && store->is_fresh && !search.found.elf)
		try_file(&search, place, path);
	if (strlen(build_id) < 2 || build_id[strspn(build_id, "0123456789abcdef")])
		return search.found;
	snprintf(place, sizeof(place), "/usr/lib/debug/.build-id/%.2s/%s.debug", build_id,
		 build_id + 2);
	try_file(&search, "", place);
	if (store->asks_debuginfod && *path == '/' && !search.found.source &&
	    (!search.has_table || search.wants_lines))
		ask_debuginfod(&search);
	return search.found;
}

struct pi_module_symbols pi_symbol_store_find(struct pi_symbol_store *store, const char *path,
					      const char *build_id, uint32_t pid)
{
	const char *key = *build_id ? build_id : path;
	struct pi_sum *known = pi_tally_add(&store->keys, key, strlen(key) + 1, 0);

	if (known && !known->value &&
	    pi_vector_reserve(&store->modules, store->modules.count + 1)) {
		store->modules.items[store->modules.count++] = look_for(store, path, build_id, pid);
		known->value = store->modules.count;
	}
	return known && known->value ? store->modules.items[known->value - 1]
				     : (struct pi_module_symbols){ 0 };
}

void pi_symbol_store_clear(struct pi_symbol_store *store)
{
	for (size_t i = 0; i < store->files.count; i++)
		free(store->files.items[i].path);
	for (size_t i = 0; i < store->modules.count; i++) {
		pi_source_free(store->modules.items[i].source);
		pi_elf_free(store->modules.items[i].elf);
		pi_close(store->modules.items[i].fd);
	}
	free(store->files.items);
	free(store->modules.items);
	pi_tally_clear(&store->ids);
	pi_tally_clear(&store->keys);
}
