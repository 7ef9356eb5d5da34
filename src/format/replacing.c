#include "format/replacing.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "format/layout.h"

int pi_check_replaceable(int folder, const char *name, const char *path, struct pi_err *err)
{
	struct pi_segment_header header;
	struct stat file;

	if (fstatat(folder, name, &file, 0) < 0 || !S_ISREG(file.st_mode) || file.st_size == 0)
		return 0;

	PI_CLEANUP(pi_close)
	int fd = openat(folder, name, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	ssize_t got = fd < 0 ? -1 : read(fd, &header, sizeof(header));
	if (got < 0)
		return pi_fail(err, errno, "cannot write %s: %m", path);
	/* Text may begin with the magic too, as in PINSPECT_USER=, but not with a small version. */
	if (got == sizeof(header) && memcmp(header.magic, PI_MAGIC, PI_MAGIC_SIZE) == 0 &&
	    header.version <= UINT16_MAX)
		return 0;
	return pi_fail(
		err, EEXIST,
		"%s is not a recording, so it is not replaced; move it, or choose another file",
		path);
}
