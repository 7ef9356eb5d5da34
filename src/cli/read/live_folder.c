#include "cli/read/live_folder.h"

#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/util.h"
#include "cli/cli.h"

#define MOST_ARGUMENTS 32
#define WATCH_MS 100

static pid_t start_recorder(const struct pi_live_folder *folder, const char *const *options,
			    uint64_t window_ns)
{
	char keep[32], self[PATH_MAX] = "";
	const char *arguments[MOST_ARGUMENTS] = { "pinspect", "record",	   "--jit-code", "none",
						  "--rotate", "2s",	   "--keep",	 keep,
						  "-o",	      folder->path };
	size_t count = 10;

	snprintf(keep, sizeof(keep), "%" PRIu64 "s", window_ns / PI_SECOND + 5);
	while (*options && count + 1 < MOST_ARGUMENTS)
		arguments[count++] = *options++;

	pid_t pid = readlink("/proc/self/exe", self, sizeof(self) - 1) > 0 ? fork() : -1;
	if (pid == 0) {
		dup2(folder->messages, STDERR_FILENO);
		execv(self, (char **)arguments);
		_exit(PI_EXIT_FAILURE);
	}
	return pid;
}

static int remove_entry(const char *path, const struct stat *file PI_UNUSED, int type PI_UNUSED,
			struct FTW *place PI_UNUSED)
{
	return remove(path);
}

/* In a session of its own, the keys of the terminal do not reach the keeper. */
__attribute__((noreturn)) static void keep(const struct pi_live_folder *folder, int leash,
					   const char *const *options, uint64_t window_ns)
{
	int status = W_EXITCODE(PI_EXIT_FAILURE, 0),
	    nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
	char ignored;

	setsid();
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		dup2(nothing, fd);

	pid_t recorder = start_recorder(folder, options, window_ns);
	while (recorder > 0 && waitpid(recorder, &status, WNOHANG) == 0) {
		if (poll(&(struct pollfd){ leash, POLLIN, 0 }, 1, WATCH_MS) > 0) {
			kill(recorder, SIGTERM);
			waitpid(recorder, &status, 0);
			break;
		}
	}
	shutdown(leash, SHUT_WR);
	while (read(leash, &ignored, 1) > 0)
		continue;
	nftw(folder->path, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
	_exit(WIFEXITED(status)		    ? WEXITSTATUS(status)
	      : WTERMSIG(status) == SIGTERM ? PI_EXIT_OK
					    : PI_EXIT_FAILURE);
}

int pi_live_folder_start(struct pi_live_folder *folder, const char *const *options,
			 uint64_t window_ns, struct pi_err *err)
{
	const char *temporary = getenv("TMPDIR");
	int ends[2];

	snprintf(folder->path, sizeof(folder->path), "%s/pinspect-top-XXXXXX",
		 temporary && *temporary ? temporary : "/tmp");
	if ((folder->messages = memfd_create("messages", MFD_CLOEXEC)) < 0 ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0 || !mkdtemp(folder->path))
		return pi_fail(err, errno, "make %s: %m", folder->path);
	folder->keeper = fork();
	if (folder->keeper == 0) {
		close(ends[0]);
		keep(folder, ends[1], options, window_ns);
	}
	close(ends[1]);
	folder->leash = ends[0];
	return folder->keeper < 0 ? pi_fail(err, errno, "fork: %m") : 0;
}

int pi_live_folder_stop(struct pi_live_folder *folder)
{
	char text[4096];
	int status = 0;

	close(folder->leash);
	TEMP_FAILURE_RETRY(waitpid(folder->keeper, &status, 0));

	ssize_t length = status ? pread(folder->messages, text, sizeof(text), 0) : 0;
	fwrite(text, 1, (size_t)PI_MAX(length, 0), stderr);
	close(folder->messages);
	return WIFEXITED(status) ? WEXITSTATUS(status) : PI_EXIT_FAILURE;
}
