/*
 * jprof_link.h: how commands reach a JProf agent.
 *
 * The agent listens on a socket in a private folder, and perhaps on a TCP port of loopback. A
 * client sends lines of commands, and gets a line for each: "ok" or "error", and perhaps a space
 * and text. Over TCP the first line is the secret, which the agent keeps in that folder.
 */
#ifndef PI_JPROF_LINK_H
#define PI_JPROF_LINK_H

#include <sys/types.h>
#include <sys/un.h>

#include "base/error.h"
#include "base/util.h"
#include "base/vector.h"

#define PI_JPROF_SOCKET "jprof-%d.sock"
#define PI_JPROF_SECRET "jprof-port-%u.secret"
#define PI_JPROF_SECRET_LENGTH 32
#define PI_JPROF_LINE_SIZE 1200

/* For RECORDING=: what a process has finished writing, by pid and number. */
#define PI_JPROF_TREES "calls-%d-%u.data"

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

#endif
