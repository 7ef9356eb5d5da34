#include "record/output/output_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "format/part_name.h"
#include "format/replacing.h"

#define OLD ".old"

struct old_name {
	char text[NAME_MAX + sizeof(OLD)];
};

static struct old_name old_name(const struct pi_output_file *file)
{
	struct old_name name;

	snprintf(name.text, sizeof(name.text), "%s" OLD, file->place.name);
	return name;
}

static int cannot_write(const struct pi_output_file *file, struct pi_err *err)
{
	return pi_fail(err, errno, "cannot write %s: %m%s", file->path,
		       errno == EISDIR ? "; name a file, or add --rotate" : "");
}

static int lock(const struct pi_output_file *file, int fd, struct pi_err *err)
{
	struct stat ours, named;

	/* Another recorder may also have renamed the file since we opened it. */
	if ((flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) || fstat(fd, &ours) < 0 ||
	    fstatat(file->place.folder, file->place.name, &named, 0) < 0 ||
	    ours.st_ino != named.st_ino)
		return pi_fail(err, EBUSY,
			       "another pinspect is recording to %s; choose a file with -o",
			       file->path);
	return 0;
}

/* Why a rename of this name in the file's folder would fail, or NULL. */
static const char *why_fixed(const struct pi_output_file *file, const char *name)
{
	struct statx status;
	struct stat folder;

	if (faccessat(file->place.folder, ".", W_OK, AT_EACCESS) < 0)
		return "its folder is not writable";
	if (statx(file->place.folder, name, AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS, &status) < 0)
		return errno == ENAMETOOLONG ? "the name is too long" : NULL;
	if (!S_ISREG(status.stx_mode))
		return "that is not a regular file";
	if (status.stx_attributes & STATX_ATTR_MOUNT_ROOT)
		return "a mounted file cannot be renamed";
	if (geteuid() != 0 && status.stx_uid != geteuid() &&
	    fstat(file->place.folder, &folder) == 0 && (folder.st_mode & S_ISVTX) &&
	    folder.st_uid != geteuid())
		return "another user's file cannot be renamed there";
	return NULL;
}

static int check_keeping(const struct pi_output_file *file, struct pi_err *err)
{
	struct old_name name = old_name(file);
	const char *why = why_fixed(file, file->place.name) ?: why_fixed(file, name.text);

	if (!why) {
		PI_CLEANUP(pi_close)
		int fd = openat(file->place.folder, name.text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
		why = fd >= 0 && pi_is_being_written(fd) ? "another pinspect is recording to that"
							 : NULL;
	}
	if (why)
		return pi_fail(err, EPERM,
			       "cannot keep %s as %s: %s; remove it, or choose a file with -o",
			       file->path, name.text, why);

	int rc = pi_check_replaceable(file->place.folder, name.text, name.text, err);
	return rc < 0 ? pi_wrap(err, rc, "cannot keep %s", file->path) : 0;
}

static int open_existing(struct pi_output_file *file, struct pi_err *err)
{
	const struct pi_place *place = &file->place;
	struct stat status;
	int rc = pi_check_replaceable(place->folder, place->name, file->path, err);

	if (rc < 0)
		return rc;
	file->fd =
		openat(place->folder, place->name,
		       O_WRONLY | O_CLOEXEC | O_NOCTTY | (place->is_descriptor ? 0 : O_NOFOLLOW));
	if (file->fd < 0 || fstat(file->fd, &status) < 0)
		return cannot_write(file, err);
	if (!S_ISREG(status.st_mode))
		return 0;
	file->in_place = place->is_descriptor ||
			 (status.st_size == 0 &&
			  (pi_has_right_owner(&status) || why_fixed(file, place->name)));
	if ((rc = lock(file, file->fd, err)) < 0 ||
	    (!file->in_place && status.st_size > 0 && (rc = check_keeping(file, err)) < 0))
		return rc;
	file->old = file->fd;
	file->fd = memfd_create("recording", MFD_CLOEXEC);
	return file->fd < 0 ? cannot_write(file, err) : 0;
}

int pi_output_file_open(struct pi_output_file *file, const char *path, struct pi_err *err)
{
	*file = (struct pi_output_file){ .path = path, .fd = -1, .old = -1 };

	int rc = pi_place_find(&file->place, path);
	if (rc == -EACCES && geteuid() == 0)
		rc = pi_fail(err, EACCES, "cannot write %s: %m; is it another user's link?", path);
	else if (rc < 0)
		rc = cannot_write(file, err);
	else if ((file->fd = pi_private_create(file->place.folder, file->place.name)) >= 0)
		file->created = (rc = lock(file, file->fd, err)) == 0;
	else
		rc = file->fd == -EEXIST ? open_existing(file, err) : cannot_write(file, err);
	if (rc < 0)
		pi_output_file_close(file);
	return rc;
}

/* The command has been running meanwhile, so the existing file is checked again. */
static int move_aside(const struct pi_output_file *file, struct pi_err *err)
{
	const struct pi_place *place = &file->place;
	struct stat status;

	if (fstatat(place->folder, place->name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return 0;
	if (status.st_size == 0)
		return unlinkat(place->folder, place->name, 0) < 0 ? pi_fail(err, errno, "%m") : 0;

	int rc = pi_check_replaceable(place->folder, place->name, file->path, err)
			 ?: check_keeping(file, err);
	if (rc < 0)
		return rc;
	if (renameat(place->folder, place->name, place->folder, old_name(file).text) < 0)
		return pi_fail(err, errno, "cannot keep it as %s: %m", old_name(file).text);
	pi_make_private(file->old);
	return 0;
}

/* Returns a descriptor of the file to write, or -errno. */
static int take_place(const struct pi_output_file *file, struct pi_err *err)
{
	if (file->in_place) {
		pi_make_private(file->old);
		/* `-o /dev/stdout >>FILE` appends, which joins recordings. */
		lseek(file->old, 0, SEEK_END);

		int fd = fcntl(file->old, F_DUPFD_CLOEXEC, 0);
		return fd < 0 ? pi_fail(err, errno, "%m") : fd;
	}

	int rc = move_aside(file, err);
	if (rc < 0)
		return rc;

	int fd = pi_private_create(file->place.folder, file->place.name);
	rc = fd < 0 ? pi_fail(err, errno, "%m") : lock(file, fd, err);
	if (rc < 0)
		pi_close(fd);
	return rc < 0 ? rc : fd;
}

int pi_output_file_begin(struct pi_output_file *file, struct pi_err *err)
{
	off_t at = 0;
	ssize_t moved;

	file->created = false;
	if (file->old < 0)
		return 0;

	PI_CLEANUP(pi_close) int fd = take_place(file, err);
	close(file->old);
	file->old = -1;
	if (fd < 0)
		return fd;
	while ((moved = sendfile(fd, file->fd, &at, INT_MAX)) > 0)
		continue;
	return moved == 0 && dup3(fd, file->fd, O_CLOEXEC) >= 0 ? 0 : pi_fail(err, errno, "%m");
}

void pi_output_file_close(struct pi_output_file *file)
{
	if (!file->path)
		return;
	if (file->created)
		unlinkat(file->place.folder, file->place.name, 0);
	pi_close(file->place.folder);
	pi_close(file->fd);
	pi_close(file->old);
	*file = (struct pi_output_file){ .fd = -1, .old = -1 };
}
