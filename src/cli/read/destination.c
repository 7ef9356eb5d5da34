#include "cli/read/destination.h"

#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "sys/private_file.h"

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

static mode_t mode_of_new_files(void)
{
	mode_t mask = umask(0);

	umask(mask);
	return 0666 & ~mask;
}

static const int ending_signals[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM };
static char *volatile unfinished_path;

static void remove_unfinished(int number)
{
	if (unfinished_path)
		unlink(unfinished_path);
	signal(number, SIG_DFL);
	raise(number);
}

/* A name beside the target, since rename() cannot cross file systems. It shows in a listing. */
static bool choose_temporary(struct pi_destination *destination)
{
	const char *slash = strrchr(destination->target, '/');
	int folder_length = slash ? (int)(slash + 1 - destination->target) : 0;
	unsigned random;
	char *name;

	if (getrandom(&random, sizeof(random), 0) < 0 ||
	    asprintf(&name, "%.*spinspect-export-%08x.part", folder_length, destination->target,
		     random) < 0)
		return false;
	unfinished_path = destination->temporary = name;
	for (size_t i = 0; i < PI_COUNT(ending_signals); i++)
		if (signal(ending_signals[i], remove_unfinished) == SIG_IGN)
			signal(ending_signals[i], SIG_IGN);
	return true;
}

/* A file without a name goes with us, however we end. Some file systems, such as NFS, have none,
 * and it takes /proc to name one. Leaves errno on failure. */
static FILE *open_new_file(struct pi_destination *destination)
{
	PI_CLEANUP(free) char *path = strdup(destination->target);
	int fd = path && access("/proc/self/fd", X_OK) == 0
			 ? open(dirname(path), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600)
			 : -1;

	if (fd < 0 && choose_temporary(destination))
		fd = open(destination->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	FILE *stream = fd < 0 ? NULL : fdopen(fd, "w");
	if (!stream && fd >= 0)
		close(fd);
	return stream;
}

/* No call links over a file that exists, so replacing one takes another name for a moment. */
static bool link_new_file(struct pi_destination *destination)
{
	char self[32];

	snprintf(self, sizeof(self), "/proc/self/fd/%d", fileno(destination->stream));
	return linkat(AT_FDCWD, self, AT_FDCWD, destination->target, AT_SYMLINK_FOLLOW) == 0 ||
	       (errno == EEXIST && choose_temporary(destination) &&
		linkat(AT_FDCWD, self, AT_FDCWD, destination->temporary, AT_SYMLINK_FOLLOW) == 0);
}

static void release(struct pi_destination *destination, bool failed)
{
	if (failed && destination->temporary)
		unlink(destination->temporary);
	unfinished_path = NULL;
	free(destination->temporary);
	free(destination->target);
}

int pi_destination_open(struct pi_destination *destination, const char *path, struct pi_err *err)
{
	struct stat old;
	bool exists = !is_standard_output(path) && stat(path, &old) == 0;

	/* A size limit must fail the write, so that we can say so. */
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
		destination->mode = exists ? old.st_mode & 0777 : mode_of_new_files();
		if (destination->target)
			destination->stream = open_new_file(destination);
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
	if (destination->target && destination->has_secrets)
		pi_make_private(fileno(stream));
	else if (destination->target)
		(void)fchmod(fileno(stream), destination->mode);
	if (rc == 0 && written && destination->target && !destination->temporary)
		written = link_new_file(destination);
	if (stream != stdout && fclose(stream) != 0)
		written = false;
	if (rc == 0 && written && destination->temporary)
		written = rename(destination->temporary, destination->target) == 0;
	if (rc == 0 && !written)
		rc = pi_fail(err, errno, "cannot write %s: %m", destination->name);
	release(destination, rc < 0);
	return rc;
}
