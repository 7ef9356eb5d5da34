#include "read/views/annotate/files.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/lines.h"
#include "base/text.h"
#include "base/util.h"

#define LARGEST_SOURCE ((off_t)64 << 20)

int pi_open_regular(const char *path, uint64_t *modified_ns, struct pi_err *err)
{
	struct stat file;

	if (stat(path, &file) < 0)
		return errno == ENOENT ? pi_fail(err, ENOENT, "%s is gone", path)
				       : pi_fail(err, errno, "%s: %m", path);
	/* Merely opening a device can have effects, and a FIFO would hang. */
	if (!S_ISREG(file.st_mode))
		return pi_fail(err, EINVAL, "%s is not a regular file", path);

	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	*modified_ns = pi_timespec_ns(file.st_mtim);
	return fd >= 0 ? fd : pi_fail(err, errno, "%s: %m", path);
}

static void copy_trimmed(char *text, size_t size, const char *start, const char *end)
{
	while (start < end && isspace((unsigned char)*start))
		start++;
	while (end > start && isspace((unsigned char)end[-1]))
		end--;

	size_t length = pi_utf8_prefix(start, (size_t)(end - start), size - 1);
	for (size_t i = 0; i < length; i++)
		text[i] = (char)(start[i] == '\t' ? ' ' : start[i]);
	text[length] = '\0';
}

int pi_read_source_line(const char *path, uint32_t line, uint64_t built_ns, char *text, size_t size,
			struct pi_err *err)
{
	uint64_t modified_ns = 0;
	PI_CLEANUP(pi_close) int fd = pi_open_regular(path, &modified_ns, err);

	if (fd < 0)
		return fd;
	if (modified_ns > built_ns)
		return pi_fail(err, ESTALE, "%s is newer than the program", path);

	PI_LINES(lines, NULL);
	int rc =
		lseek(fd, 0, SEEK_END) > LARGEST_SOURCE ? -EFBIG : pi_lines_open(&lines, path, err);
	while (rc >= 0 && lines.number < PI_MAX(line, 1) && (rc = pi_lines_next(&lines, err)) > 0)
		continue;
	if (rc <= 0)
		return pi_fail(err, ESTALE, rc < 0 ? "%s cannot be read" : "%s has too few lines",
			       path);
	copy_trimmed(text, size, lines.text, lines.text + lines.length);
	return 0;
}
