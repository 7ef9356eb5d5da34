#include "record/output/folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/vector.h"
#include "sys/private_file.h"

/* A new file has this name until it is locked. */
#define NEW_FILE ".pinspect-new"

struct entry {
	uint64_t name_ns, changed_ns, size;
	bool finished;
};

typedef PI_VECTOR(struct entry) listing;

static int by_name(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	return (a->name_ns > b->name_ns) - (a->name_ns < b->name_ns);
}

/* Lists the files, oldest first. The caller frees the items, also after a failure. */
static int list(const struct pi_folder *folder, listing *files, struct pi_err *err)
{
	int fd = openat(folder->fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC), rc = 0;
	DIR *stream = fd < 0 ? NULL : fdopendir(fd);

	if (!stream) {
		rc = pi_fail(err, errno, "cannot list %s: %m", folder->path);
		pi_close(fd);
		return rc;
	}
	for (const struct dirent *found; rc == 0 && (found = readdir(stream));) {
		uint64_t name_ns = pi_part_name_time(found->d_name);
		struct stat file;
		if (name_ns && fstatat(fd, found->d_name, &file, AT_SYMLINK_NOFOLLOW) == 0 &&
		    S_ISREG(file.st_mode) &&
		    !pi_vector_push(files, (struct entry){ name_ns, pi_timespec_ns(file.st_mtim),
							   (uint64_t)file.st_size,
							   !pi_is_unfinished_name(found->d_name) }))
			rc = pi_fail(err, ENOMEM, "out of memory");
	}
	closedir(stream);
	if (files->count > 1)
		qsort(files->items, files->count, sizeof(*files->items), by_name);
	return rc;
}

static int give_final_name(const struct pi_folder *folder, uint64_t name_ns, uint64_t size)
{
	struct pi_part_name name = pi_part_name(name_ns, false);

	return size == 0 ? unlinkat(folder->fd, name.text, 0)
			 : renameat(folder->fd, name.text, folder->fd,
				    pi_part_name(name_ns, true).text);
}

static int adopt_orphans(struct pi_folder *folder, struct pi_err *err)
{
	listing files = { 0 };
	int rc = list(folder, &files, err);

	for (size_t i = 0; i < files.count; i++) {
		const struct entry *file = &files.items[i];
		folder->newest_ns = PI_MAX(folder->newest_ns, file->name_ns);
		if (file->finished)
			continue;

		PI_CLEANUP(pi_close)
		int fd = openat(folder->fd, pi_part_name(file->name_ns, false).text,
				O_RDONLY | O_CLOEXEC);
		/* If the rename fails, the file still counts as finished. */
		if (fd >= 0 && !pi_is_being_written(fd))
			give_final_name(folder, file->name_ns, file->size);
	}
	free(files.items);
	return rc;
}

static int take(struct pi_folder *folder, struct pi_err *err)
{
	const char *path = folder->path;

	PI_CLEANUP(pi_close) int fd = pi_private_mkdir(path);

	folder->created = fd >= 0;
	if (!folder->created && fd != -EEXIST)
		return pi_fail(err, -fd, "cannot make the folder %s: %m", path);
	/* An existing folder keeps its mode and owner, since it may be /tmp. */
	if (!folder->created)
		fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0 && errno == ENOTDIR)
		return pi_fail(err, ENOTDIR,
			       "%s is a file, but --rotate writes to a folder; choose one with -o",
			       path);
	if (fd < 0)
		return pi_fail(err, errno, "cannot open the folder %s: %m", path);
	if (flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) {
		folder->created = false;
		return pi_fail(err, EBUSY,
			       "another pinspect is recording to %s; choose a folder with -o",
			       path);
	}
	pi_close(folder->fd);
	folder->fd = fd;
	fd = -1;
	folder->bytes = folder->expiry_ns = 0;
	return adopt_orphans(folder, err);
}

int pi_folder_open(struct pi_folder *folder, const char *path, struct pi_err *err)
{
	*folder = (struct pi_folder){ .path = path, .fd = -1 };
	return take(folder, err);
}

void pi_folder_close(struct pi_folder *folder)
{
	if (!folder->path)
		return;
	if (folder->created)
		rmdir(folder->path);
	pi_close(folder->fd);
	folder->path = NULL;
}

/* Whether somebody has removed the folder, or moved it away. */
static bool is_gone(const struct pi_folder *folder)
{
	struct stat ours, named;

	return stat(folder->path, &named) < 0
		       ? errno == ENOENT
		       : fstat(folder->fd, &ours) == 0 &&
				 (ours.st_dev != named.st_dev || ours.st_ino != named.st_ino);
}

int pi_folder_add(struct pi_folder *folder, struct pi_folder_file *file, struct pi_err *err)
{
	int rc = is_gone(folder) ? take(folder, err) : 0;

	if (rc < 0)
		return rc;
	unlinkat(folder->fd, NEW_FILE, 0);

	/* Names keep their order when the clock is set back. */
	uint64_t name_ns = PI_MAX(pi_clock_ns(CLOCK_REALTIME), folder->newest_ns + PI_MS);
	int fd = pi_private_create(folder->fd, NEW_FILE);
	if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0 ||
	    renameat(folder->fd, NEW_FILE, folder->fd, pi_part_name(name_ns, false).text) < 0) {
		rc = pi_fail(err, errno, "cannot make a file in %s: %m", folder->path);
		unlinkat(folder->fd, NEW_FILE, 0);
		pi_close(fd);
		return rc;
	}
	folder->newest_ns = name_ns;
	*file = (struct pi_folder_file){ fd, name_ns };
	return 0;
}

int pi_folder_finish(struct pi_folder *folder, struct pi_folder_file *file, uint64_t size,
		     struct pi_err *err)
{
	PI_CLEANUP(pi_close) int fd = file->fd;

	file->fd = -1;
	folder->expiry_ns = 0;
	if (((uint64_t)lseek(fd, 0, SEEK_CUR) > size && ftruncate(fd, (off_t)size) < 0) ||
	    give_final_name(folder, file->name_ns, size) < 0)
		return pi_fail(err, errno, "cannot finish %s/%s: %m", folder->path,
			       pi_part_name(file->name_ns, false).text);
	return 0;
}

/* When a file other than the newest expires. A copied file's mtime is later than its last
 * record. */
static uint64_t expiry_of(const struct entry *file, struct pi_limit keep)
{
	return keep.ns ? PI_MIN(file->changed_ns, file[1].name_ns) + keep.ns : UINT64_MAX;
}

static bool is_due(const struct pi_folder *folder, uint64_t expiry_ns, struct pi_limit keep,
		   uint64_t pending)
{
	return pi_clock_ns(CLOCK_REALTIME) >= expiry_ns ||
	       (keep.bytes && folder->bytes > 0 && folder->bytes + pending > keep.bytes);
}

int pi_folder_prune(struct pi_folder *folder, struct pi_limit keep, uint64_t pending,
		    struct pi_err *err)
{
	listing files = { 0 };

	if (!pi_limit_is_set(keep) || !is_due(folder, folder->expiry_ns, keep, pending))
		return 0;

	int rc = list(folder, &files, err);
	size_t count = rc < 0 ? 0 : files.count;
	folder->bytes = 0;
	folder->expiry_ns = UINT64_MAX;
	for (size_t at = 0; at < count; at++)
		folder->bytes += files.items[at].finished ? files.items[at].size : 0;
	for (size_t i = 0; i + 1 < count; i++) {
		const struct entry *file = &files.items[i];
		struct pi_part_name name = pi_part_name(file->name_ns, file->finished);
		/* A file from a clock that was far ahead must not shield those after it. */
		if (!is_due(folder, expiry_of(file, keep), keep, pending)) {
			folder->expiry_ns = PI_MIN(folder->expiry_ns, expiry_of(file, keep));
			continue;
		}
		if (unlinkat(folder->fd, name.text, 0) < 0 && errno != ENOENT)
			rc = pi_fail(err, errno, "cannot delete %s/%s: %m", folder->path,
				     name.text);
		folder->bytes -= file->finished ? file->size : 0;
	}
	free(files.items);
	return rc;
}
