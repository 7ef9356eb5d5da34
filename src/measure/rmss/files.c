#include "measure/rmss/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <fts.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/hash.h"
#include "sys/maps.h"
#include "sys/program.h"

void pi_files_add(struct pi_files *files, const char *path)
{
	struct stat st;

	/* The files of /proc and /sys have no blocks, and opening some of them has effects. */
	if (files->paths.count == PI_MAX_FILES || stat(path, &st) < 0 || !S_ISREG(st.st_mode) ||
	    st.st_blocks == 0)
		return;

	struct pi_map_slot *slot = pi_map_put(&files->known, pi_hash_mix(st.st_dev, st.st_ino) | 1);
	if (!slot || slot->number++ > 0)
		return;

	char *copy = strdup(path);
	if (copy && !pi_vector_push(&files->paths, copy))
		free(copy);
}

int pi_files_add_tree(struct pi_files *files, const char *path, struct pi_err *err)
{
	FTS *walk = access(path, R_OK) < 0
			    ? NULL
			    : fts_open((char *[]){ (char *)path, NULL },
				       FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_XDEV, NULL);

	if (!walk)
		return pi_fail(err, errno, "%s: %m", path);
	for (const FTSENT *entry; files->paths.count < PI_MAX_FILES && (entry = fts_read(walk));)
		pi_files_add(files, entry->fts_path);
	fts_close(walk);
	if (files->paths.count == PI_MAX_FILES)
		return pi_fail(err, E2BIG, "%s: there are %d files or more", path, PI_MAX_FILES);
	return 0;
}

void pi_files_add_command(struct pi_files *files, char *const argv[])
{
	char path[PATH_MAX];

	if (pi_program_find(argv[0], path))
		pi_files_add(files, path);
	while (*++argv) {
		PI_CLEANUP(free) char *copy = strdup(*argv);
		pi_files_add(files, *argv);
		for (char *rest = copy; rest;)
			pi_files_add(files, strsep(&rest, "=:,"));
	}
}

static void add_mapped(struct pi_files *files, pid_t pid)
{
	PI_CLEANUP(pi_maps) struct pi_maps maps = pi_maps_of(pid);

	for (struct pi_mapping_info mapping; pi_maps_next(&maps, &mapping);)
		if (mapping.path[0] == '/')
			pi_files_add(files, mapping.path);
}

static void add_open(struct pi_files *files, pid_t pid)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "/proc/%d/fd", pid);
	DIR *folder = opendir(path);
	if (!folder)
		return;
	for (const struct dirent *entry; (entry = readdir(folder));) {
		ssize_t length = readlinkat(dirfd(folder), entry->d_name, path, sizeof(path) - 1);
		path[PI_MAX(length, 0)] = '\0';
		if (path[0] == '/')
			pi_files_add(files, path);
	}
	closedir(folder);
}

void pi_files_add_process(struct pi_files *files, pid_t pid)
{
	add_mapped(files, pid);
	add_open(files, pid);
}

static uint64_t cached_bytes(int fd, uint64_t size)
{
	unsigned char present[16384];
	uint64_t page = (uint64_t)getpagesize(), window = sizeof(present) * page, bytes = 0;

	for (uint64_t at = 0; at < size; at += window) {
		size_t length = PI_MIN(window, size - at);
		void *mapping = mmap(NULL, length, PROT_NONE, MAP_SHARED, fd, (off_t)at);
		if (mapping == MAP_FAILED)
			break;
		if (mincore(mapping, length, present) == 0)
			for (size_t i = 0; i * page < length; i++)
				bytes += (present[i] & 1) * page;
		munmap(mapping, length);
	}
	return bytes;
}

/* Returns the bytes that are known to have stayed. */
static uint64_t evict(const char *path)
{
	PI_CLEANUP(pi_close) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0 || !S_ISREG(st.st_mode))
		return 0;
	/* Pages that have yet to be written would stay. */
	sync_file_range(fd, 0, 0,
			SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE |
				SYNC_FILE_RANGE_WAIT_AFTER);
	posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
	/* To anybody else, mincore() pretends that every page is present. */
	if (st.st_uid != geteuid() && faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) < 0)
		return 0;
	if (cached_bytes(fd, (uint64_t)st.st_size) == 0)
		return 0;
	/* A journal, or a layered file system, lets go only after a real sync. */
	fdatasync(fd);
	posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
	return cached_bytes(fd, (uint64_t)st.st_size);
}

struct pi_residue pi_files_evict(const struct pi_files *files)
{
	struct pi_residue residue = { 0 };
	uint64_t most = 0;

	for (size_t i = 0; i < files->paths.count; i++) {
		uint64_t bytes = evict(files->paths.items[i]);
		residue.bytes += bytes;
		if (bytes > most) {
			most = bytes;
			residue.largest = files->paths.items[i];
		}
	}
	return residue;
}

void pi_files_clear(struct pi_files *files)
{
	for (size_t i = 0; i < files->paths.count; i++)
		free(files->paths.items[i]);
	free(files->paths.items);
	pi_map_clear(&files->known);
	*files = (struct pi_files){ 0 };
}
