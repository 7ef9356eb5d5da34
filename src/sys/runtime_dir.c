#include "sys/runtime_dir.h"

#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

static const char *setting(const char *name)
{
	const char *value = secure_getenv(name);

	return value && value[0] ? value : NULL;
}

/* Formats nothing for a caller that cannot afford it. */
#define fail(err, code, ...) ((err) ? pi_fail((err), (code), __VA_ARGS__) : -(code))

static int hand_over(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

static bool is_link(int dir, const char *name)
{
	struct stat st;

	return fstatat(dir, name, &st, AT_SYMLINK_NOFOLLOW) == 0 && S_ISLNK(st.st_mode);
}

/* `parent` is NULL if `name` is a whole path. */
static int open_private(const char *parent, const char *name, struct pi_err *err)
{
	const char *prefix = parent ? parent : "", *slash = parent ? "/" : "";
	PI_CLEANUP(pi_close) int base = parent ? open(parent, O_PATH | O_CLOEXEC) : AT_FDCWD;
	struct stat st;

	if (base == -1 || (mkdirat(base, name, 0700) < 0 && errno != EEXIST))
		return fail(err, errno, "make the runtime folder %s%s%s: %m", prefix, slash, name);
	if (is_link(base, name))
		return fail(err, EPERM, "the runtime folder %s%s%s is a link", prefix, slash, name);

	PI_CLEANUP(pi_close)
	int fd = openat(base, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC | O_NOFOLLOW);
	if (fd < 0 || fstat(fd, &st) < 0)
		return fail(err, errno, "open the runtime folder %s%s%s: %m", prefix, slash, name);
	if (st.st_uid != geteuid())
		return fail(err, EPERM, "the runtime folder %s%s%s belongs to another user", prefix,
			    slash, name);
	if (st.st_mode & (S_IWGRP | S_IWOTH))
		return fail(err, EPERM, "others can write to the runtime folder %s%s%s", prefix,
			    slash, name);
	return hand_over(&fd);
}

/* After su or sudo, $XDG_RUNTIME_DIR may still name the first user's folder. */
static bool is_ours(const char *path)
{
	struct stat st;

	return stat(path, &st) == 0 && st.st_uid == geteuid();
}

void pi_numbered_name(char name[PI_NUMBERED_NAME_SIZE], const char *prefix, uint64_t number)
{
	char digits[21] = "", *first = digits + sizeof(digits) - 1;

	do
		*--first = (char)('0' + number % 10);
	while ((number /= 10) > 0);
	stpcpy(stpcpy(name, prefix), first);
}

int pi_runtime_dir_open_by(const char *variable, struct pi_err *err)
{
	const char *chosen = setting(variable) ? setting(variable) : setting("PINSPECT_DIR");
	const char *session = setting("XDG_RUNTIME_DIR");
	const char *temporary = setting("TMPDIR");
	char name[PI_NUMBERED_NAME_SIZE];

	if (chosen)
		return open_private(NULL, chosen, err);
	if (session && is_ours(session))
		return open_private(session, "pinspect", err);
	pi_numbered_name(name, "pinspect-", geteuid());
	return open_private(temporary ? temporary : P_tmpdir, name, err);
}

int pi_runtime_dir_open(struct pi_err *err)
{
	return pi_runtime_dir_open_by("PINSPECT_DIR", err);
}

int pi_runtime_file_open(int dir, const char *name, int flags, struct pi_err *err)
{
	/* Without O_NONBLOCK, a named pipe would hold us up before we could refuse it. */
	PI_CLEANUP(pi_close)
	int fd = openat(dir, name, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
	struct stat st;

	if (fd < 0 && errno == ELOOP)
		return fail(err, EPERM, "%s in the runtime folder is a link", name);
	if (fd < 0 || fstat(fd, &st) < 0)
		return fail(err, errno, "open %s in the runtime folder: %m", name);
	if (!S_ISREG(st.st_mode) || st.st_nlink > 1)
		return fail(err, EPERM, "%s in the runtime folder is a link, or not a file", name);
	if (st.st_uid != geteuid() || (st.st_mode & (S_IRWXG | S_IRWXO)))
		return fail(err, EPERM, "%s in the runtime folder is open to other users", name);
	return hand_over(&fd);
}

/* Writing past this limit would end the process with SIGXFSZ. */
static bool is_within_limit(uint64_t size)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_FSIZE, &limit) < 0 || size <= limit.rlim_cur;
}

int pi_runtime_file_reserve(int fd, uint64_t size)
{
	int code = is_within_limit(size) ? EINTR : EFBIG;

	while (code == EINTR)
		code = posix_fallocate(fd, 0, (off_t)size);
	return -code;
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

	if (!is_within_limit(size))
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
