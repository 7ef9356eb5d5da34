/* Replaces a finished recording by a revised copy. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/wait.h>

#include "record/output/output_file.h"

/* The user is waiting. */
#define LARGEST_FILE (64 << 20)
#define TIMEOUT_S 60

/* Ctrl-C ends only the revision. */
static _Noreturn void run_child(pi_reviser *revise, int from, int to, struct pi_err *shared)
{
	sigset_t none;

	sigemptyset(&none);
	signal(SIGALRM, SIG_DFL);
	sigprocmask(SIG_SETMASK, &none, NULL);
	alarm(TIMEOUT_S);
	_exit(revise(from, to, shared) < 0);
}

static int revise_apart(pi_reviser *revise, int from, int to, struct pi_err *err)
{
	struct pi_err *shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE,
				     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int status = 0, rc = 0;

	if (shared == MAP_FAILED)
		return pi_fail(err, errno, "%m");

	pid_t child = fork();
	if (child == 0)
		run_child(revise, from, to, shared);
	if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
		rc = pi_fail(err, errno, "%m");
	else if (WIFSIGNALED(status))
		rc = pi_fail(err, EINTR, "%s",
			     WTERMSIG(status) == SIGALRM ? "that takes more than a minute"
							 : strsignal(WTERMSIG(status)));
	else if (status != 0)
		rc = pi_fail(err, EIO, "%s", shared->msg);
	munmap(shared, sizeof(*shared));
	return rc;
}

static int replace(const struct pi_place *place, int copy, struct pi_err *err)
{
	char name[32];
	off_t at = 0;
	ssize_t moved;

	snprintf(name, sizeof(name), ".pinspect-%d", getpid());
	PI_CLEANUP(pi_close) int fd = pi_private_create(place->folder, name);
	if (fd < 0)
		return pi_fail(err, errno, "%m");
	while ((moved = sendfile(fd, copy, &at, INT_MAX)) > 0)
		continue;
	if (moved == 0 && fdatasync(fd) == 0 &&
	    renameat(place->folder, name, place->folder, place->name) == 0)
		return 0;

	int rc = pi_fail(err, errno, "%m");
	unlinkat(place->folder, name, 0);
	return rc;
}

int pi_output_file_revise(const struct pi_output_file *file, pi_reviser *revise, struct pi_err *err)
{
	struct stat ours, named;

	if (file->in_place || fstat(file->fd, &ours) < 0 || !S_ISREG(ours.st_mode))
		return 0;

	PI_CLEANUP(pi_close)
	int from = openat(file->place.folder, file->place.name,
			  O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	if (from < 0 || fstat(from, &named) < 0 || named.st_ino != ours.st_ino)
		return 0;
	if (ours.st_size > LARGEST_FILE)
		return pi_fail(err, EFBIG, "it has more than %d MB", LARGEST_FILE >> 20);

	PI_CLEANUP(pi_close) int copy = memfd_create("revision", MFD_CLOEXEC);
	return copy < 0 ? pi_fail(err, errno, "%m") : revise_apart(revise, from, copy, err) ?: replace(&file->place, copy, err);
}
