#include "record/attach/hotspot/caller.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "record/attach/hotspot/attach.h"

/* A JVM answers between collections, and a large heap's may take seconds. */
#define TIMEOUT_NS (10 * PI_SECOND)

static pid_t caller;

/* We must not keep the program's files and sockets open after it has closed them. The one after
 * PI_CALLER_FD is for our recording. */
static void close_inherited(void)
{
	DIR *folder = opendir("/proc/self/fd");

	if (!folder)
		return;
	for (const struct dirent *entry; (entry = readdir(folder));) {
		int fd = (int)strtol(entry->d_name, NULL, 10);

		if (fd > PI_CALLER_FD + 1 && fd != dirfd(folder))
			close(fd);
	}
	closedir(folder);
}

bool pi_caller_open(void)
{
	pid_t parent = getppid(), child;
	char message = 0;

	close_inherited();
	if (fcntl(PI_CALLER_FD, F_SETFD, FD_CLOEXEC) < 0 || (child = fork()) < 0)
		return false;
	if (child > 0)
		_exit(send(PI_CALLER_FD, &child, sizeof(child), MSG_NOSIGNAL) < 0);
	recv(PI_CALLER_FD, &message, 1, 0);
	caller = message == PI_CALLER_GO ? parent : 0;
	return caller != 0;
}

pid_t pi_caller_pid(void)
{
	return caller;
}

void pi_caller_tell(enum pi_caller_message message)
{
	if (caller)
		send(PI_CALLER_FD, &(char){ (char)message }, 1, MSG_NOSIGNAL);
}

int pi_jvm_load(pid_t pid, const char *library, const char *options, int *answer,
		struct pi_err *err)
{
	PI_CLEANUP(pi_attach_free) struct pi_attach *attach = NULL;
	char message[PI_CALLER_MESSAGE_SIZE];

	if (pid != caller)
		return pi_attach_open(pid, TIMEOUT_NS, &attach, err)
			       ?: pi_attach_load(attach, library, options, answer, err);

	int size = snprintf(message, sizeof(message), "%c%s%c%s", PI_CALLER_LOAD, library, '\0',
			    options) +
		   1;
	return (size_t)size <= sizeof(message) &&
			       send(PI_CALLER_FD, message, (size_t)size, MSG_NOSIGNAL) == size &&
			       recv(PI_CALLER_FD, answer, sizeof(*answer), 0) == sizeof(*answer)
		       ? 0
		       : pi_fail(err, EIO, "it did not load %s", library);
}
