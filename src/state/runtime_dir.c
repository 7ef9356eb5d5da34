#include "state/runtime_dir.h"

#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>

static const char *setting(const char *name)
{
	const char *value = secure_getenv(name);

	return value && value[0] ? value : NULL;
}

static int open_private(const char *path, int flags, struct pi_err *err)
{
	struct stat st;

	if (mkdir(path, 0700) < 0 && errno != EEXIST)
		return pi_fail(err, errno, "make the runtime folder %s: %m", path);

	PI_CLEANUP(pi_close) int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC | flags);
	if (fd < 0 || fstat(fd, &st) < 0)
		return pi_fail(err, errno, "open the runtime folder %s: %m", path);
	if (st.st_uid != geteuid())
		return pi_fail(err, EPERM, "the runtime folder %s belongs to another user", path);
	if (st.st_mode & (S_IWGRP | S_IWOTH))
		return pi_fail(err, EPERM, "others can write to the runtime folder %s", path);

	int dir = fd;
	fd = -1;
	return dir;
}

/* After su or sudo, $XDG_RUNTIME_DIR may still name the first user's folder. */
static bool is_ours(const char *path)
{
	struct stat st;

	return stat(path, &st) == 0 && st.st_uid == geteuid();
}

int pi_runtime_dir_open(struct pi_err *err)
{
	const char *chosen = setting("PINSPECT_DIR");
	const char *session = setting("XDG_RUNTIME_DIR");
	const char *temporary = setting("TMPDIR");
	char path[PATH_MAX];
	int length;

	if (chosen)
		return open_private(chosen, 0, err);
	if (session && is_ours(session))
		length = snprintf(path, sizeof(path), "%s/pinspect", session);
	else
		length = snprintf(path, sizeof(path), "%s/pinspect-%u",
				  temporary ? temporary : P_tmpdir, geteuid());
	if (length >= PATH_MAX)
		return pi_fail(err, ENAMETOOLONG, "the runtime folder's path is too long");
	/* Anyone could have put a link at this well-known name. */
	return open_private(path, O_NOFOLLOW, err);
}

static bool write_all(int fd, const char *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = write(fd, bytes + done, size - done);
		if (written >= 0)
			done += (size_t)written;
		else if (errno != EINTR)
			return false;
	}
	return true;
}

int pi_runtime_dir_write(int dir, const char *name, const void *bytes, size_t size,
			 struct pi_err *err)
{
	char draft[NAME_MAX + 1];
	struct rlimit limit;

	/* Writing past this limit would end the process with SIGXFSZ. */
	if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur)
		return pi_fail(err, EFBIG, "write %s: larger than the file size limit", name);
	if (snprintf(draft, sizeof(draft), "%s.%d", name, gettid()) > NAME_MAX)
		return pi_fail(err, ENAMETOOLONG, "write %s: the name is too long", name);

	PI_CLEANUP(pi_close)
	int fd = openat(dir, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0)
		return pi_fail(err, errno, "write %s: %m", name);
	if (write_all(fd, bytes, size) && renameat(dir, draft, dir, name) == 0)
		return 0;

	int rc = pi_fail(err, errno, "write %s: %m", name);
	unlinkat(dir, draft, 0);
	return rc;
}
