#include "protocol/jprof/link.h"

#include <dirent.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <stdio.h>
#include <sys/socket.h>

#include "sys/runtime_dir.h"

struct sockaddr_un pi_jprof_address(int dir, pid_t pid)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/" PI_JPROF_SOCKET,
		 dir, pid);
	return address;
}

static int connect_to(const void *address, socklen_t size)
{
	int fd = socket(((const struct sockaddr *)address)->sa_family, SOCK_STREAM | SOCK_CLOEXEC,
			0);

	if (fd >= 0 && connect(fd, address, size) == 0)
		return fd;

	int code = errno;
	pi_close(fd);
	return -code;
}

int pi_jprof_connect(int dir, pid_t pid, struct pi_err *err)
{
	struct sockaddr_un address = pi_jprof_address(dir, pid);
	int fd = connect_to(&address, sizeof(address));

	return fd >= 0 ? fd
		       : pi_fail(err, -fd, "no JProf agent of yours listens in process %d: %s", pid,
				 strerror(-fd));
}

int pi_jprof_connect_port(int dir, unsigned port, struct pi_err *err)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_port = htons((uint16_t)port),
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	char name[32], secret[PI_JPROF_SECRET_LENGTH + 1] = "";

	snprintf(name, sizeof(name), PI_JPROF_SECRET, port);
	PI_CLEANUP(pi_close) int file = pi_runtime_file_open(dir, name, O_RDONLY, NULL);
	if (file < 0 || read(file, secret, PI_JPROF_SECRET_LENGTH) != PI_JPROF_SECRET_LENGTH)
		return pi_fail(err, ENOENT,
			       "no JProf agent of yours has PORT=%u: the runtime folder lacks %s",
			       port, name);

	int fd = connect_to(&address, sizeof(address));
	if (fd < 0)
		return pi_fail(err, -fd, "cannot connect to port %u: %s", port, strerror(-fd));

	int rc = pi_jprof_ask(fd, secret, err);
	if (rc < 0)
		close(fd);
	return rc < 0 ? pi_wrap(err, rc, "port %u", port) : fd;
}

int pi_jprof_list(int dir, pi_jprof_pids *pids, struct pi_err *err)
{
	struct dirent **entries;
	int count = scandirat(dir, ".", &entries, NULL, versionsort), rc = 0;

	if (count < 0)
		return pi_fail(err, errno, "cannot read the runtime folder: %m");
	for (int i = 0; i < count; i++) {
		const char *name = entries[i]->d_name;
		pid_t pid = (pid_t)strtol(name + strcspn(name, "0123456789"), NULL, 10);
		char wanted[32];
		struct pi_err ignored;
		snprintf(wanted, sizeof(wanted), PI_JPROF_SOCKET, pid);

		PI_CLEANUP(pi_close)
		int fd = strcmp(name, wanted) == 0 ? pi_jprof_connect(dir, pid, &ignored) : -ENOENT;
		if (fd == -ECONNREFUSED)
			unlinkat(dir, name, 0);
		if (fd >= 0 && !pi_vector_push(pids, pid))
			rc = pi_fail(err, ENOMEM, "out of memory");
		free(entries[i]);
	}
	free(entries);
	return rc;
}

int pi_jprof_ask(int fd, const char *commands, struct pi_err *reply)
{
	char line[PI_JPROF_LINE_SIZE];
	int size = snprintf(line, sizeof(line), "%s\n", commands);
	size_t length = 0;

	if (size >= (int)sizeof(line) || strchr(commands, '\n'))
		return pi_fail(reply, EINVAL, "commands must be one line of less than %zu bytes",
			       sizeof(line) - 1);
	if (send(fd, line, (size_t)size, MSG_NOSIGNAL) != size)
		return pi_fail(reply, EPIPE, "the JVM has ended");
	while (length == 0 || line[length - 1] != '\n') {
		ssize_t got = recv(fd, line + length, sizeof(line) - length, 0);
		if (got < 0 && errno == EAGAIN)
			return pi_fail(reply, ETIMEDOUT, "the JVM does not answer");
		if (got <= 0)
			return pi_fail(reply, EPIPE, "the JVM ended before it answered");
		length += (size_t)got;
	}
	line[length - 1] = '\0';

	const char *space = strchr(line, ' ');
	pi_err_set(reply, "%s", space ? space + 1 : "");
	return strncmp(line, "ok", 2) == 0 ? 0 : -EINVAL;
}
