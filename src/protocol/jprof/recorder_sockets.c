/* The sockets between JProf's agents and `pinspect record`. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/socket.h>

#include "protocol/jprof/link.h"
#include "sys/runtime_dir.h"

#define NAME "pinspect-calls-%016" PRIx64

enum {
	NUMBER,
	TOKEN,
	PID,
	INODE,
	FIELDS
};

static struct sockaddr_un abstract_address(uint64_t number)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, NAME, number);
	return address;
}

static int open_socket(struct sockaddr_un address, bool listens)
{
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	const struct sockaddr *name = (const struct sockaddr *)&address;

	if (fd >= 0 && (listens ? bind(fd, name, sizeof(address)) == 0 && listen(fd, SOMAXCONN) == 0
				: connect(fd, name, sizeof(address)) == 0))
		return fd;

	int code = errno;
	pi_close(fd);
	errno = code;
	return -1;
}

static void listen_unlinked(struct pi_jprof_listener *listener, uint64_t number)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	struct pi_err ignored;
	PI_CLEANUP(pi_close) int dir = pi_runtime_dir_open(&ignored);

	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/" NAME, dir, number);
	if (dir < 0 || (listener->sockets[1] = open_socket(address, true)) < 0)
		return;
	listener->inode = open(address.sun_path, O_PATH | O_CLOEXEC);
	unlink(address.sun_path);
}

int pi_jprof_listen(struct pi_jprof_listener *listener, struct pi_err *err)
{
	uint64_t random[2];

	*listener = (struct pi_jprof_listener){ .sockets = { -1, -1 }, .inode = -1 };
	if (getrandom(random, sizeof(random), 0) != sizeof(random) ||
	    (listener->sockets[0] = open_socket(abstract_address(random[NUMBER]), true)) < 0)
		return pi_fail(err, errno, "cannot listen for JVMs: %m");
	listen_unlinked(listener, random[NUMBER]);
	listener->token = random[TOKEN];
	snprintf(listener->address, sizeof(listener->address), "%" PRIx64 "-%" PRIx64 "-%x-%x",
		 random[NUMBER], random[TOKEN], getpid(), listener->inode);
	return 0;
}

void pi_jprof_listener_close(struct pi_jprof_listener *listener)
{
	pi_close(listener->sockets[0]);
	pi_close(listener->sockets[1]);
	pi_close(listener->inode);
	listener->sockets[0] = listener->sockets[1] = listener->inode = -1;
}

int pi_jprof_connect_recorder(const char *address, struct pi_err *err)
{
	struct sockaddr_un unlinked = { .sun_family = AF_UNIX };
	uint64_t fields[FIELDS];

	for (size_t i = 0; i < FIELDS; i++) {
		char *end;
		fields[i] = strtoull(address, &end, 16);
		address = end + (*end == '-');
	}
	snprintf(unlinked.sun_path, sizeof(unlinked.sun_path), "/proc/%d/fd/%d", (int)fields[PID],
		 (int)fields[INODE]);

	int fd = open_socket(abstract_address(fields[NUMBER]), false);
	if (fd < 0)
		fd = open_socket(unlinked, false);
	if (fd >= 0 && send(fd, &fields[TOKEN], sizeof(*fields), MSG_NOSIGNAL) == sizeof(*fields))
		return fd;

	int rc = pi_fail(err, errno, "RECORDING= names no recorder that is running: %m");
	pi_close(fd);
	return rc;
}
