#include "recorder/output_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

int pi_output_file_open(struct pi_output_file *file, const char *path, struct pi_err *err)
{
	struct stat status;

	*file = (struct pi_output_file){ .path = path };
	file->fd = open(path, O_WRONLY | O_CLOEXEC | O_CREAT | O_EXCL, 0666);
	file->created = file->fd >= 0;
	if (file->fd < 0 && errno == EEXIST)
		file->fd = open(path, O_WRONLY | O_CLOEXEC | O_CREAT | O_NOCTTY, 0666);
	if (file->fd < 0)
		return pi_fail(err, errno, "cannot write %s: %m", path);

	file->regular = fstat(file->fd, &status) == 0 && S_ISREG(status.st_mode);
	if (file->regular && flock(file->fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) {
		file->created = false;
		pi_output_file_close(file);
		return pi_fail(err, EBUSY,
			       "another pinspect is recording to %s; choose a file with -o", path);
	}
	return 0;
}

int pi_output_file_begin(struct pi_output_file *file, struct pi_err *err)
{
	bool empty = file->created || !file->regular;

	file->created = false;
	return empty || ftruncate(file->fd, 0) == 0 ? 0
						    : pi_fail(err, errno, "cannot empty it: %m");
}

void pi_output_file_close(struct pi_output_file *file)
{
	if (file->created)
		unlink(file->path);
	pi_close(file->fd);
	*file = (struct pi_output_file){ .path = file->path, .fd = -1 };
}
