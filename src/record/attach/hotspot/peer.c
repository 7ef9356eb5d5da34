#include "record/attach/hotspot/peer.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "sys/maps.h"
#include "sys/procfs.h"

size_t pi_peer_read(const struct pi_attach *peer, const char *name, char *text, size_t size)
{
	PI_CLEANUP(pi_close) int fd = openat(peer->proc, name, O_RDONLY | O_CLOEXEC);
	size_t length = 0;

	for (ssize_t got; fd >= 0 && (got = read(fd, text + length, size - 1 - length)) > 0;)
		length += (size_t)got;
	text[length] = '\0';
	return length;
}

bool pi_status_has_signal(const char *status, const char *mask, int signal)
{
	const char *digits = pi_procfs_field(status, mask);

	return digits && strtoull(digits, NULL, 16) >> (signal - 1) & 1;
}

/* The second number of a Uid or Gid line. */
static unsigned effective_id(const char *status, const char *key)
{
	const char *ids = pi_procfs_field(status, key);

	return ids ? (unsigned)strtoul(ids + strcspn(ids, "\t"), NULL, 10) : UINT_MAX;
}

int pi_peer_check_running(const struct pi_attach *peer, struct pi_err *err)
{
	char status[512];

	pi_peer_read(peer, "status", status, sizeof(status));
	const char *state = pi_procfs_field(status, "State");
	if (!state || *state == 'Z' || *state == 'X')
		return pi_fail(err, ESRCH, "it has ended");
	if (*state == 'T')
		return pi_fail(err, EAGAIN,
			       "it is stopped, so it cannot answer; `kill -CONT %d` continues it",
			       peer->pid);
	return *state == 't'
		       ? pi_fail(err, EAGAIN, "a debugger has stopped it, so it cannot answer")
		       : 0;
}

int pi_peer_open(struct pi_attach *peer, pid_t pid, struct pi_err *err)
{
	char path[32], status[16384];

	*peer = (struct pi_attach){
		.pid = pid, .own_uid = geteuid(), .own_gid = getegid(), .root = -1, .tmp = -1
	};
	snprintf(path, sizeof(path), "/proc/%d", pid);
	peer->proc = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (peer->proc < 0 || !pi_peer_read(peer, "status", status, sizeof(status)))
		return pi_fail(err, ESRCH, "there is no such process");
	int rc = pi_peer_check_running(peer, err);
	if (rc < 0)
		return rc;
	peer->inner_pid = (pid_t)pi_procfs_innermost(status, "NSpid") ?: pid;
	peer->uid = effective_id(status, "Uid");
	peer->gid = effective_id(status, "Gid");

	const struct pi_attach *as_peer = pi_peer_become(peer);
	pi_peer_leave(as_peer);
	if (!as_peer)
		return pi_fail(err, EPERM,
			       "it runs as user %u and group %u; run pinspect as those, or as root",
			       peer->uid, peer->gid);
	peer->root = openat(peer->proc, "root", O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (peer->root < 0)
		return pi_fail(err, errno,
			       "cannot open %s/root: %m; that takes root with CAP_SYS_PTRACE",
			       path);
	peer->tmp = pi_peer_find(peer, "/tmp");
	return 0;
}

void pi_attach_free(struct pi_attach *attach)
{
	if (!attach)
		return;
	pi_close(attach->proc);
	pi_close(attach->root);
	pi_close(attach->tmp);
	free(attach);
}

bool pi_peer_find_mapping(const struct pi_attach *peer, const char *part, char path[PATH_MAX],
			  bool *deleted)
{
	PI_CLEANUP(pi_maps) struct pi_maps maps = pi_maps_at(peer->proc, "maps");

	for (struct pi_mapping_info mapping; pi_maps_next(&maps, &mapping);) {
		if (!strstr(mapping.path, part))
			continue;
		size_t mark = pi_mapping_is_deleted(&mapping) ? strlen(PI_DELETED) : 0;
		if (deleted)
			*deleted = mark > 0;
		snprintf(path, PATH_MAX, "%.*s", (int)(strlen(mapping.path) - mark), mapping.path);
		return true;
	}
	return false;
}

/* Without openat2(), which came with Linux 5.6, no link is followed at all. */
static int find_without_links(int root, const char *path)
{
	char names[PATH_MAX], *rest;
	int at = fcntl(root, F_DUPFD_CLOEXEC, 0);

	snprintf(names, sizeof(names), "%s", path);
	for (char *name = strtok_r(names, "/", &rest); name && at >= 0;
	     name = strtok_r(NULL, "/", &rest)) {
		int next =
			strcmp(name, "..") ? openat(at, name, O_PATH | O_NOFOLLOW | O_CLOEXEC) : -1;
		close(at);
		at = next;
	}
	return at;
}

int pi_peer_find(const struct pi_attach *peer, const char *path)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
	int fd = (int)syscall(SYS_openat2, peer->root, path, &how, sizeof(how));

	return fd < 0 && (errno == ENOSYS || errno == EPERM) ? find_without_links(peer->root, path)
							     : fd;
}

int pi_reopen_regular(int found)
{
	struct stat file;
	char path[32];

	if (fstat(found, &file) < 0 || !S_ISREG(file.st_mode))
		return -1;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", found);
	return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

/* glibc's seteuid() and setegid() would change the recorder's other threads too. */
static bool set_effective(long call, unsigned id)
{
	return syscall(call, -1L, (long)id, -1L) == 0;
}

const struct pi_attach *pi_peer_become(const struct pi_attach *peer)
{
	if (set_effective(SYS_setresgid, peer->gid) && set_effective(SYS_setresuid, peer->uid))
		return peer;
	pi_peer_leave(peer);
	return NULL;
}

void pi_peer_leave(const struct pi_attach *peer)
{
	/* The saved ids allow the change back. If it failed, we would go on as another user. */
	if (peer && !(set_effective(SYS_setresuid, peer->own_uid) &&
		      set_effective(SYS_setresgid, peer->own_gid)))
		abort();
}
