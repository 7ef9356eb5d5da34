#include "measure/rmss/place.h"

#include <fcntl.h>

#include "sys/own_cgroup.h"
#include "sys/procfs.h"

#define CURE "run as root, or under `systemd-run --user --scope -p Delegate=yes`"

static bool lists_memory(const char *folder, const char *file)
{
	return pi_cgroup_lists(folder, file, "memory");
}

static bool may_manage(const char *folder)
{
	PI_CLEANUP(pi_close) int dir = open(folder, O_PATH | O_CLOEXEC);

	return faccessat(dir, ".", W_OK, AT_EACCESS) == 0 &&
	       faccessat(dir, "cgroup.procs", W_OK, AT_EACCESS) == 0;
}

static bool holds_only_us(const char *folder)
{
	char text[64], *end;

	pi_procfs_read(text, sizeof(text), "%s/cgroup.procs", folder);
	return strtol(text, &end, 10) == getpid() && strcmp(end, "\n") == 0;
}

int pi_cgroup_find_place(struct pi_cgroup_place *place, struct pi_err *err)
{
	struct pi_own_cgroup own;
	char *path = place->path;

	place->must_move_aside = false;
	if (!pi_own_cgroup_find("memory", &own))
		return pi_fail(err, ENOTSUP,
			       "no cgroup file system with the memory controller is mounted");
	memcpy(path, own.path, sizeof(own.path));
	place->is_v2 = own.is_v2;
	if (place->is_v2 && !lists_memory(path, "cgroup.controllers"))
		return pi_fail(err, ENOTSUP, "the cgroup %.600s lacks the memory controller; " CURE,
			       path);

	bool is_ours = may_manage(path);
	if (is_ours && (!place->is_v2 || lists_memory(path, "cgroup.subtree_control")))
		return 0;
	if (!place->is_v2)
		return pi_fail(err, EACCES,
			       "the cgroup %.600s may not be changed; with cgroup v1, run as root",
			       path);
	place->must_move_aside = is_ours && holds_only_us(path);
	if (place->must_move_aside)
		return 0;

	/* In a delegated subtree we live in a leaf, and the command becomes its sibling. */
	char *slash = strrchr(path, '/');
	*slash = '\0';
	if (may_manage(path) && lists_memory(path, "cgroup.subtree_control"))
		return 0;
	*slash = '/';
	if (is_ours)
		return pi_fail(
			err, ENOTSUP,
			"the cgroup %.600s has other processes, so it cannot limit a child; move "
			"them into one, and write +memory to its cgroup.subtree_control",
			path);
	return pi_fail(err, EACCES, "the cgroup %.600s is not delegated to this user; " CURE, path);
}
