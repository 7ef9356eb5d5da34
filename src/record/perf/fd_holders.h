/* fd_holders.h: child processes that do nothing but hold descriptors of perf events open.
 *
 * Attaching takes an event for each thread and CPU, which can be more than `ulimit -Hn` gives one
 * process. An event writes to our rings whoever holds it. The holders end when we do. */
#ifndef PI_RECORD_PERF_FD_HOLDERS_H
#define PI_RECORD_PERF_FD_HOLDERS_H

#include "sys/perf/rings.h"
#include "sys/procfs.h"

/* A zeroed struct has no holders. */
struct pi_fd_holders {
	pi_pid_list pids;
	int tether[2]; /* a pipe; the holders end when it closes */
	bool tethered;
};

/* Starts a holder with copies of these descriptors, which the caller may then close. 0 or
 * -errno. */
PI_MUST_CHECK int pi_fd_holders_add(struct pi_fd_holders *fd_holders, const pi_fd_list *fds);

bool pi_fd_holders_have(const struct pi_fd_holders *fd_holders, pid_t pid);

/* Returns when the holders have closed all their descriptors. */
void pi_fd_holders_dismiss(struct pi_fd_holders *fd_holders);

#endif
