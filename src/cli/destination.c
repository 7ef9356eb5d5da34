#include "cli/destination.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "base/private_file.h"

static bool is_standard_output(const char *path)
{
	return !path || strcmp(path, "-") == 0;
}

static bool is_open_as(const struct stat *file, int fd)
{
	struct stat other;

	return fstat(fd, &other) == 0 && file->st_dev == other.st_dev &&
	       file->st_ino == other.st_ino;
}

int pi_destination_check(const char *path, int input_fd, struct pi_err *err)
{
	bool standard = is_standard_output(path);
	struct stat file;

	if ((standard ? fstat(STDOUT_FILENO, &file) : stat(path, &file)) == 0 &&
	    S_ISREG(file.st_mode) && is_open_as(&file, input_fd))
		return pi_fail(err, EINVAL, "%s is the recording itself; write to another file",
			       standard ? "standard output" : path);
	return 0;
}

static mode_t mode_of_new_files(void)
{
	mode_t mask = umask(0);

	umask(mask);
	return 0666 & ~mask;
}

/* Beside the target, since rename() cannot cross file systems. Leaves errno on failure. */
static FILE *open_temporary(struct pi_destination *destination, mode_t mode)
{
	const char *slash = strrchr(destination->target, '/');
	int folder_length = slash ? (int)(slash + 1 - destination->target) : 0;
	char *name;

	if (asprintf(&name, "%.*s.pinspect-XXXXXX", folder_length, destination->target) < 0)
		return NULL;

	int fd = mkostemp(name, O_CLOEXEC);
	if (fd < 0) {
		free(name);
		return NULL;
	}
	destination->temporary = name;
	destination->mode = mode;

	FILE *stream = fdopen(fd, "w");
	if (!stream)
		close(fd);
	return stream;
}

static void release(struct pi_destination *destination, bool failed)
{
	if (failed && destination->temporary)
		unlink(destination->temporary);
	free(destination->temporary);
	free(destination->target);
}

int pi_destination_open(struct pi_destination *destination, const char *path, struct pi_err *err)
{
	struct stat old;
	bool exists = !is_standard_output(path) && stat(path, &old) == 0;

	/* A size limit must fail the write, not kill us with the temporary file left behind. */
	signal(SIGXFSZ, SIG_IGN);
	if (is_standard_output(path) || (exists && is_open_as(&old, STDOUT_FILENO))) {
		*destination =
			(struct pi_destination){ .stream = stdout, .name = "standard output" };
		return 0;
	}

	*destination = (struct pi_destination){ .name = path };
	if (exists && !S_ISREG(old.st_mode)) {
		destination->stream = fopen(path, "we");
	} else if (!exists || access(path, W_OK) == 0) {
		destination->target = exists ? realpath(path, NULL) : strdup(path);
		if (destination->target)
			destination->stream = open_temporary(
				destination, exists ? old.st_mode & 0777 : mode_of_new_files());
	}
	if (destination->stream)
		return 0;

	int rc = pi_fail(err, errno, "cannot write %s: %m", path);
	release(destination, true);
	return rc;
}

int pi_destination_close(struct pi_destination *destination, int rc, struct pi_err *err)
{
	FILE *stream = destination->stream;
	bool written = fflush(stream) == 0 && !ferror(stream);

	/* A file system without modes refuses these, and the file is none the worse. */
	if (destination->temporary && destination->has_secrets)
		pi_make_private(fileno(stream));
	else if (destination->temporary)
		(void)fchmod(fileno(stream), destination->mode);
	if (stream != stdout && fclose(stream) != 0)
		written = false;
	if (rc == 0 && written && destination->temporary)
		written = rename(destination->temporary, destination->target) == 0;
	if (rc == 0 && !written)
		rc = pi_fail(err, errno, "cannot write %s: %m", destination->name);
	release(destination, rc < 0);
	return rc;
}
