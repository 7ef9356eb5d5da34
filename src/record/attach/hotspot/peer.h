/* peer.h: the process that we attach to: its identity, and its files as it sees them. */
#ifndef PI_RECORD_ATTACH_HOTSPOT_PEER_H
#define PI_RECORD_ATTACH_HOTSPOT_PEER_H

#include <limits.h>
#include <stdbool.h>

#include "record/attach/hotspot/attach.h"

struct pi_attach {
	pid_t pid, inner_pid;
	uid_t uid, own_uid; /* effective, and as we see them */
	gid_t gid, own_gid;
	int proc; /* its folder in /proc, which stays with it if the pid is reused */
	int root, tmp;
	uint64_t timeout_ns;
};

/* Fills in all but the timeout. */
PI_MUST_CHECK int pi_peer_open(struct pi_attach *peer, pid_t pid, struct pi_err *err);

/* Fails if the peer has ended or is stopped. */
PI_MUST_CHECK int pi_peer_check_running(const struct pi_attach *peer, struct pi_err *err);

/* Reads a file of the peer's /proc folder, cut to fit. Returns the length, or 0 with an empty
 * text. */
size_t pi_peer_read(const struct pi_attach *peer, const char *name, char *text, size_t size);

/* Whether a signal is in a mask of a status file, such as SigCgt. */
bool pi_status_has_signal(const char *status, const char *mask, int signal);

/* Finds the peer's first mapped file whose path contains `part`. `deleted` may be NULL. */
bool pi_peer_find_mapping(const struct pi_attach *peer, const char *part, char path[PATH_MAX],
			  bool *deleted);

/* Opens an absolute path of the peer with O_PATH, or returns -1. No link leads out of its root. */
int pi_peer_find(const struct pi_attach *peer, const char *path);

/* Opens what an O_PATH descriptor stands for, if that is a regular file. Returns -1 otherwise. */
int pi_reopen_regular(int found);

/* Takes on the peer's user and group until pi_peer_leave(), which accepts NULL. Old JVMs answer
 * nobody else, and in a folder that the peer controls we then can do nothing that it could not. */
const struct pi_attach *pi_peer_become(const struct pi_attach *peer);
void pi_peer_leave(const struct pi_attach *peer);

PI_DEFINE_CLEANUP(const struct pi_attach *, pi_peer_leave)

#endif
