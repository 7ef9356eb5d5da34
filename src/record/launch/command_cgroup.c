#include "record/launch/command_cgroup.h"

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <linux/sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <sys/xattr.h>

#include "base/clock.h"
#include "sys/perf/event.h"

/* Processes may fork while we move them out, and one that is exiting cannot be moved. */
#define REMOVAL_TIMEOUT_NS (2 * PI_SECOND)

#define PF_EXITING 4

/* What runtimes read to size their heaps and pools, and how each file begins if it is not set. */
static const struct {
	const char *file, *unset;
} limits[] = {
	{ "memory.max", "max" },   { "memory.high", "max" }, { "memory.swap.max", "max" },
	{ "memory.low", "0\n" },   { "memory.min", "0\n" },  { "cpu.max", "max" },
	{ "cpu.weight", "100\n" }, { "cpuset.cpus", "\n" },  { "cpuset.mems", "\n" },
	{ "pids.max", "max" },
};

static bool has_limit(const char *folder)
{
	char text[32];

	for (size_t i = 0; i < PI_COUNT(limits); i++)
		if (pi_procfs_read(text, sizeof(text), "%s/%s", folder, limits[i].file) > 0 &&
		    strncmp(text, limits[i].unset, strlen(limits[i].unset)) != 0)
			return true;
	return false;
}

static bool lists_any(const char *folder, const char *file)
{
	char text[8];

	return pi_procfs_read(text, sizeof(text), "%s/%s", folder, file) > 1;
}

/* systemd marks the cgroups whose controllers their processes may manage (Delegate=). */
static bool is_delegated(const char *folder)
{
	return getxattr(folder, "user.delegate", NULL, 0) > 0 ||
	       getxattr(folder, "trusted.delegate", NULL, 0) > 0;
}

bool pi_command_cgroup_would_differ(const struct pi_own_cgroup *own)
{
	if (!own->is_v2)
		return own->is_comounted;
	/* Under the cpu or io controller, the command would compete as one group. */
	return has_limit(own->path) ||
	       pi_cgroup_lists(own->path, "cgroup.subtree_control", "cpu") ||
	       pi_cgroup_lists(own->path, "cgroup.subtree_control", "io") ||
	       (is_delegated(own->path) && lists_any(own->path, "cgroup.controllers"));
}

/* A recorder that was killed together with its watchdog has left an empty cgroup. */
static void remove_stale(const char *parent, const char *prefix)
{
	DIR *folder = opendir(parent);
	size_t length = strlen(prefix);

	if (!folder)
		return;
	for (const struct dirent *entry; (entry = readdir(folder));) {
		if (strncmp(entry->d_name, prefix, length) != 0)
			continue;
		pid_t maker = (pid_t)strtol(entry->d_name + length, NULL, 10);
		if (maker == getpid() || (maker > 0 && kill(maker, 0) < 0 && errno == ESRCH))
			unlinkat(dirfd(folder), entry->d_name, AT_REMOVEDIR);
	}
	closedir(folder);
}

bool pi_command_cgroup_make(struct pi_command_cgroup *cgroup)
{
	struct pi_command_cgroup made = { 0 };
	struct pi_own_cgroup own;
	struct stat pid_namespace;
	char prefix[40];

	if (!pi_own_cgroup_find("perf_event", &own) ||
	    stat("/proc/self/ns/pid", &pid_namespace) < 0)
		return false;

	PI_CLEANUP(pi_close) int parent = open(own.path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (parent < 0 || faccessat(parent, "cgroup.procs", W_OK, AT_EACCESS) < 0 ||
	    pi_command_cgroup_would_differ(&own) || !pi_perf_may_watch_cpus(parent))
		return false;
	snprintf(prefix, sizeof(prefix), "pinspect-%ju-", (uintmax_t)pid_namespace.st_ino);
	remove_stale(own.path, prefix);
	if (snprintf(made.scope.path, PATH_MAX, "%s/%s%d", own.path, prefix, getpid()) >=
		    PATH_MAX ||
	    mkdir(made.scope.path, 0755) < 0)
		return false;
	made.is_v2 = own.is_v2;
	made.scope.cgroup = open(made.scope.path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	/* Whatever our umask is, a descendant that becomes another user must be able to read it. */
	if (made.scope.cgroup < 0 || fchmod(made.scope.cgroup, 0755) < 0) {
		pi_command_cgroup_remove(&made);
		return false;
	}
	*cgroup = made;
	return true;
}

static bool move_into(int folder, const char *procs_file, pid_t pid)
{
	PI_CLEANUP(pi_close) int fd = openat(folder, procs_file, O_WRONLY | O_CLOEXEC);

	return fd >= 0 && dprintf(fd, "%d", pid) > 0;
}

pid_t pi_command_cgroup_fork(const struct pi_command_cgroup *cgroup)
{
	struct clone_args args = { .flags = CLONE_INTO_CGROUP,
				   .exit_signal = SIGCHLD,
				   .cgroup = (uint64_t)cgroup->scope.cgroup };
	pid_t pid = cgroup->is_v2 ? (pid_t)syscall(SYS_clone3, &args, sizeof(args)) : -1;

	/* Before Linux 5.7, and in v1, the child has to be moved, which waits for an RCU grace
	 * period. */
	if (pid >= 0 || (pid = fork()) <= 0 || move_into(cgroup->scope.cgroup, "cgroup.procs", pid))
		return pid;
	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
	return -1;
}

bool pi_command_cgroup_was_left_by(const struct pi_command_cgroup *cgroup, pid_t pid)
{
	const char *name = strrchr(cgroup->scope.path, '/');
	struct pi_procfs_stat stat;
	char text[8192];

	/* In v1, a process that is exiting shows as in the root. */
	return pi_procfs_read(text, sizeof(text), "/proc/%d/cgroup", pid) > 0 &&
	       !strstr(text, name) && pi_procfs_stat(pid, pid, &stat) &&
	       !(stat.fields[PI_STAT_FLAGS] & PF_EXITING);
}

bool pi_command_cgroup_has_children(const struct pi_command_cgroup *cgroup)
{
	struct stat folder;

	return stat(cgroup->scope.path, &folder) == 0 && folder.st_nlink > 2;
}

static int remove_folder(const char *path, const struct stat *stat PI_UNUSED, int type,
			 struct FTW *place PI_UNUSED)
{
	if (type == FTW_DP)
		rmdir(path);
	return 0;
}

static void move_all_out(const char *path)
{
	struct pi_scope scope = { .cgroup = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) };
	pi_pid_list pids = { 0 };

	if (scope.cgroup >= 0)
		pi_scope_list(&scope, &pids);
	for (size_t i = 0; i < pids.count; i++)
		move_into(scope.cgroup, "../cgroup.procs", pids.items[i]);
	free(pids.items);
	pi_scope_close(&scope);
}

/* Only the path is used, since the watchdog has closed the descriptor. */
void pi_command_cgroup_remove(struct pi_command_cgroup *cgroup)
{
	const char *path = cgroup->scope.path;
	uint64_t deadline_ns = pi_now() + REMOVAL_TIMEOUT_NS;

	if (!pi_command_cgroup_exists(cgroup))
		return;
	pi_scope_close(&cgroup->scope);
	for (int tries = 0; rmdir(path) < 0 && errno == EBUSY && pi_now() < deadline_ns; tries++) {
		if (tries > 0)
			usleep(1000);
		move_all_out(path);
		nftw(path, remove_folder, 16, FTW_DEPTH | FTW_PHYS);
	}
	*cgroup = (struct pi_command_cgroup){ 0 };
}
