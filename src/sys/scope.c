#include "sys/scope.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <mntent.h>
#include <stdio.h>
#include <sys/statfs.h>

static bool is_cgroup(const char *folder, char path[PATH_MAX])
{
	struct statfs system;

	return realpath(folder, path) && statfs(path, &system) == 0 &&
	       (system.f_type == CGROUP2_SUPER_MAGIC || system.f_type == CGROUP_SUPER_MAGIC);
}

/* The best first. With cgroup v1, systemd has all its units only in a hierarchy of its own. */
enum hierarchy {
	V1_PERF_EVENT,
	UNIFIED,
	V1_SYSTEMD,
	V1_OTHER,
	NO_HIERARCHY
};

static enum hierarchy hierarchy_of(const struct mntent *mount)
{
	if (strcmp(mount->mnt_type, "cgroup") != 0)
		return strcmp(mount->mnt_type, "cgroup2") == 0 ? UNIFIED : NO_HIERARCHY;
	if (hasmntopt(mount, "perf_event"))
		return V1_PERF_EVENT;
	return hasmntopt(mount, "name=systemd") ? V1_SYSTEMD : V1_OTHER;
}

static bool find_in(enum hierarchy hierarchy, const char *name, char path[PATH_MAX])
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	char line[2 * PATH_MAX], folder[2 * PATH_MAX];
	bool found = false;

	for (struct mntent mount;
	     mounts && !found && getmntent_r(mounts, &mount, line, sizeof(line));) {
		snprintf(folder, sizeof(folder), "%s/%s", mount.mnt_dir, name);
		found = hierarchy_of(&mount) == hierarchy && is_cgroup(folder, path);
	}
	if (mounts)
		endmntent(mounts);
	return found;
}

static int find_cgroup(const char *name, char path[PATH_MAX], struct pi_err *err)
{
	bool found = is_cgroup(name, path);

	for (enum hierarchy hierarchy = 0; !found && hierarchy < NO_HIERARCHY; hierarchy++)
		found = find_in(hierarchy, name, path);
	return found && name[0]
		       ? 0
		       : pi_fail(err, ENOENT,
				 "there is no cgroup '%s'; give its folder, or its name as in "
				 "/proc/PID/cgroup",
				 name);
}

static bool lies_in(const char *inner, const char *outer)
{
	size_t length = strlen(outer);

	return strncmp(inner, outer, length) == 0 && (!inner[length] || inner[length] == '/');
}

int pi_scope_open(struct pi_scope *scope, const char *cgroup, struct pi_err *err)
{
	const char *variable = getenv(PI_SCOPE_VARIABLE);
	char limit[PATH_MAX] = "";

	scope->cgroup = -1;
	scope->path[0] = '\0';
	if (variable && variable[0] && find_cgroup(variable, limit, err) < 0)
		return pi_wrap(err, -ENOENT, PI_SCOPE_VARIABLE);
	if (cgroup && find_cgroup(cgroup, scope->path, err) < 0)
		return -ENOENT;
	if (lies_in(limit, scope->path))
		memcpy(scope->path, limit, sizeof(limit));
	else if (!lies_in(scope->path, limit))
		return pi_fail(err, EPERM,
			       "the cgroup %s lies outside " PI_SCOPE_VARIABLE ", which is %s",
			       scope->path, limit);
	if (scope->path[0] &&
	    (scope->cgroup = open(scope->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
		return pi_fail(err, errno, "cannot open the cgroup %s: %m", scope->path);
	return 0;
}

bool pi_scope_open_around(struct pi_scope *scope, pid_t pid)
{
	char text[4 * PATH_MAX] = "\n";

	pi_procfs_read(text + 1, sizeof(text) - 1, "/proc/%d/cgroup", pid);
	char *own = strstr(text, ":perf_event:"), *line = own ?: strstr(text, "\n0::");
	char *name = line ? strchr(line, '/') : NULL;

	scope->cgroup = -1;
	if (name) {
		name[strcspn(name, "\n")] = '\0';
		if (find_in(own ? V1_PERF_EVENT : UNIFIED, name, scope->path))
			scope->cgroup = open(scope->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	}
	return scope->cgroup >= 0;
}

void pi_scope_close(struct pi_scope *scope)
{
	pi_close(scope->cgroup);
	scope->cgroup = -1;
}

static void list_members(int cgroup, pi_pid_list *pids)
{
	int fd = openat(cgroup, "cgroup.procs", O_RDONLY | O_CLOEXEC);
	FILE *members = fd < 0 ? NULL : fdopen(fd, "r");

	if (!members) {
		pi_close(fd);
		return;
	}
	for (char line[16]; fgets(line, sizeof(line), members);) {
		/* A process of another PID namespace shows as 0. */
		pid_t pid = (pid_t)strtol(line, NULL, 10);
		if (pid > 0 && !pi_vector_push(pids, pid))
			break;
	}
	fclose(members);
}

static void list_tree(int parent, const char *name, pi_pid_list *pids)
{
	int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);

	if (!folder) {
		pi_close(fd);
		return;
	}
	list_members(fd, pids);
	for (const struct dirent *entry; (entry = readdir(folder));)
		if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
		    strcmp(entry->d_name, "..") != 0)
			list_tree(fd, entry->d_name, pids);
	closedir(folder);
}

void pi_scope_list(const struct pi_scope *scope, pi_pid_list *pids)
{
	if (scope->cgroup >= 0)
		list_tree(scope->cgroup, ".", pids);
	else
		pi_procfs_list(0, pids);
}
