/*
 * link.h: how commands reach a JProf agent.
 *
 * The agent listens on a socket in a private folder, and perhaps on a TCP port of loopback. A
 * client sends lines of commands, and gets a line for each: "ok" or "error", and perhaps a space
 * and text. Over TCP the first line is the secret, which the agent keeps in that folder.
 */
#ifndef PI_PROTOCOL_JPROF_LINK_H
#define PI_PROTOCOL_JPROF_LINK_H

#include <stdint.h>
#include <sys/types.h>
#include <sys/un.h>

#include "base/error.h"
#include "base/util.h"
#include "base/vector.h"

#define PI_JPROF_SOCKET "jprof-%d.sock"
#define PI_JPROF_SECRET "jprof-port-%u.secret"
#define PI_JPROF_SECRET_LENGTH 32
#define PI_JPROF_LINE_SIZE 1200

typedef PI_VECTOR(pid_t) pi_jprof_pids;

/* Through the descriptor, since a socket's path has room for only 107 bytes. */
struct sockaddr_un pi_jprof_address(int dir, pid_t pid);

/* These give a descriptor, or -errno. */
PI_MUST_CHECK int pi_jprof_connect(int dir, pid_t pid, struct pi_err *err);
PI_MUST_CHECK int pi_jprof_connect_port(int dir, unsigned port, struct pi_err *err);

/* Adds those that listen, and removes the sockets of those that were killed. */
PI_MUST_CHECK int pi_jprof_list(int dir, pi_jprof_pids *pids, struct pi_err *err);

/* Sends one line. The text of the answer goes to `reply`; -EINVAL means that it was "error". */
PI_MUST_CHECK int pi_jprof_ask(int fd, const char *commands, struct pi_err *reply);

/* Where `pinspect record` takes the stream of calltree/changes.h, after a token of 8 bytes. It ends
 * the agent's work by ending its own side. Neither socket leaves a file: the first is abstract, and
 * the second, for other network namespaces, is unlinked and reached through /proc. */
struct pi_jprof_listener {
	int sockets[2]; /* the second may be -1 */
	int inode;	/* the second's */
	uint64_t token;
	char address[64]; /* the value of RECORDING= */
};

PI_MUST_CHECK int pi_jprof_listen(struct pi_jprof_listener *listener, struct pi_err *err);

/* May be repeated. */
void pi_jprof_listener_close(struct pi_jprof_listener *listener);

/* Returns a descriptor that has sent the token, or -errno. */
PI_MUST_CHECK int pi_jprof_connect_recorder(const char *address, struct pi_err *err);

#endif
