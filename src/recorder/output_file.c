#include "recorder/output_file.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

int pi_output_file_open(struct pi_output_file *file, const char *path, struct pi_err *err)
{
	struct stat status;

	*file = (struct pi_output_file){ .path = path, .old = -1 };
	file->fd = open(path, O_WRONLY | O_CLOEXEC | O_CREAT | O_EXCL, 0666);
	file->created = file->fd >= 0;
	if (file->fd < 0 && errno == EEXIST)
		file->fd = open(path, O_WRONLY | O_CLOEXEC | O_CREAT | O_NOCTTY, 0666);
	if (file->fd < 0)
		return pi_fail(err, errno, "cannot write %s: %m%s", path,
			       errno == EISDIR ? "; name a file, or add --rotate" : "");

	file->regular = fstat(file->fd, &status) == 0 && S_ISREG(status.st_mode);
	if (file->regular && flock(file->fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) {
		file->created = false;
		pi_output_file_close(file);
		return pi_fail(err, EBUSY,
			       "another pinspect is recording to %s; choose a file with -o", path);
	}
	return 0;
}

bool pi_output_file_postpone(struct pi_output_file *file)
{
	if (file->created || !file->regular)
		return false;

	PI_CLEANUP(pi_close) int memory = memfd_create("recording", MFD_CLOEXEC);
	PI_CLEANUP(pi_close) int old = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
	if (memory < 0 || old < 0 || dup3(memory, file->fd, O_CLOEXEC) < 0)
		return false;
	file->old = old;
	old = -1;
	return true;
}

static int move_in(struct pi_output_file *file, struct pi_err *err)
{
	PI_CLEANUP(pi_close) int old = file->old;
	off_t at = 0;
	ssize_t moved;

	file->old = -1;
	if (ftruncate(old, 0) < 0)
		return pi_fail(err, errno, "cannot empty it: %m");
	while ((moved = sendfile(old, file->fd, &at, INT_MAX)) > 0)
		continue;
	return moved == 0 && dup3(old, file->fd, O_CLOEXEC) >= 0 ? 0 : pi_fail(err, errno, "%m");
}

int pi_output_file_begin(struct pi_output_file *file, struct pi_err *err)
{
	bool empty = file->created || !file->regular;

	if (file->old >= 0)
		return move_in(file, err);
	file->created = false;
	return empty || ftruncate(file->fd, 0) == 0 ? 0
						    : pi_fail(err, errno, "cannot empty it: %m");
}

void pi_output_file_close(struct pi_output_file *file)
{
	if (file->created)
		unlink(file->path);
	pi_close(file->fd);
	pi_close(file->old);
	*file = (struct pi_output_file){ .path = file->path, .fd = -1, .old = -1 };
}
