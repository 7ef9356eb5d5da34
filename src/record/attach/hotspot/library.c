#include "record/attach/hotspot/library.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/clock.h"
#include "base/hash.h"

#define NAME_SIZE 64

static const char *const folders[] = { "/tmp", "/var/tmp", "/dev/shm" };

static bool may_execute_from(int fd)
{
	struct statvfs mount;

	return fstatvfs(fd, &mount) == 0 && !(mount.f_flag & ST_NOEXEC);
}

/* Whether the JVM has loaded an older file of this path, which its loader would return again. */
static bool has_predecessor(const struct pi_attach *peer, const char *library)
{
	char path[PATH_MAX];
	bool deleted;

	return pi_peer_find_mapping(peer, library, path, &deleted) && deleted;
}

static bool can_load_ours(const struct pi_attach *peer, const char *library,
			  const struct stat *ours)
{
	PI_CLEANUP(pi_peer_leave) const struct pi_attach *as_peer = pi_peer_become(peer);
	PI_CLEANUP(pi_close) int found = as_peer ? pi_peer_find(peer, library) : -1;
	PI_CLEANUP(pi_close) int fd = pi_reopen_regular(found);
	struct stat theirs;

	return fd >= 0 && fstat(fd, &theirs) == 0 && theirs.st_dev == ours->st_dev &&
	       theirs.st_ino == ours->st_ino && may_execute_from(fd);
}

static int copy_all(int to, int from, off_t size)
{
	for (off_t done = 0; done < size;) {
		ssize_t sent = sendfile(to, from, &done, (size_t)(size - done));
		if (sent <= 0)
			return sent < 0 ? -errno : -EIO;
	}
	return 0;
}

/* O_EXCL follows no link, and takes nothing that somebody has put in the way. */
static int copy_into(const struct pi_attach *peer, const char *folder, const char *name, int from,
		     off_t size)
{
	PI_CLEANUP(pi_peer_leave) const struct pi_attach *as_peer = pi_peer_become(peer);
	int at = as_peer ? pi_peer_find(peer, folder) : -1;

	if (at < 0)
		return -errno;
	int rc = may_execute_from(at) ? 0 : -ENOEXEC;
	if (rc == 0) {
		PI_CLEANUP(pi_close)
		int fd = openat(at, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0500);
		rc = fd < 0 ? -errno : copy_all(fd, from, size);
		if (rc < 0 && fd >= 0)
			unlinkat(at, name, 0);
	}
	if (rc < 0)
		close(at);
	return rc < 0 ? rc : at;
}

/* The loader knows a copy by its path after the file is gone, so under the same name it loads no
 * second one, which it would never unload. The file is made even so, lest somebody else's be
 * there. */
static int name_copy(const struct pi_attach *peer, const struct stat *file, char name[NAME_SIZE],
		     struct pi_err *err)
{
	char prefix[32], loaded[PATH_MAX];
	uint64_t random;

	snprintf(prefix, sizeof(prefix), "/libpinspect-%016" PRIx64 "-",
		 pi_hash_mix(pi_hash_mix(0, (uint64_t)file->st_size),
			     pi_timespec_ns(file->st_mtim)));
	if (pi_peer_find_mapping(peer, prefix, loaded, NULL))
		snprintf(name, NAME_SIZE, "%.*s", NAME_SIZE - 1, strrchr(loaded, '/') + 1);
	else if (getrandom(&random, sizeof(random), 0) == sizeof(random))
		snprintf(name, NAME_SIZE, "%s%016" PRIx64 ".so", prefix + 1, random);
	else
		return pi_fail(err, errno, "getrandom: %m");
	return 0;
}

static int place_copy(const struct pi_attach *peer, int from, const struct stat *file,
		      struct pi_placed_library *placed, struct pi_err *err)
{
	char name[NAME_SIZE];
	int first = name_copy(peer, file, name, err);

	if (first < 0)
		return first;
	for (size_t i = 0; i < PI_COUNT(folders); i++) {
		int at = copy_into(peer, folders[i], name, from, file->st_size);
		if (at >= 0) {
			placed->folder = at;
			snprintf(placed->path, PATH_MAX, "%s/%s", folders[i], name);
			return 0;
		}
		first = first ?: -at;
	}
	return pi_fail(err, first,
		       "neither its /tmp (%s), /var/tmp nor /dev/shm takes a copy; mount it there "
		       "under the same path",
		       first == ENOEXEC ? "mounted noexec" : strerror(first));
}

int pi_library_place(const struct pi_attach *peer, const char *library,
		     struct pi_placed_library *placed, struct pi_err *err)
{
	PI_CLEANUP(pi_close) int fd = open(library, O_RDONLY | O_CLOEXEC);
	struct stat file;

	placed->folder = -1;
	if (fd < 0 || fstat(fd, &file) < 0)
		return pi_fail(err, errno, "cannot read %s: %m", library);
	if (can_load_ours(peer, library, &file) && !has_predecessor(peer, library)) {
		snprintf(placed->path, PATH_MAX, "%s", library);
		return 0;
	}

	int rc = place_copy(peer, fd, &file, placed, err);
	return rc < 0 ? pi_wrap(err, rc, "it cannot reach %s", library) : 0;
}

void pi_library_release(const struct pi_attach *peer, struct pi_placed_library *placed, bool keep)
{
	if (placed->folder < 0)
		return;

	PI_CLEANUP(pi_peer_leave) const struct pi_attach *as_peer = pi_peer_become(peer);
	if (as_peer && !keep)
		unlinkat(placed->folder, strrchr(placed->path, '/') + 1, 0);
	close(placed->folder);
	placed->folder = -1;
}
