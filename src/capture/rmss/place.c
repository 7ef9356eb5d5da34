#include "capture/rmss/place.h"

#include <fcntl.h>
#include <stdio.h>

#include "target/procfs.h"

#define CURE "run as root, or under `systemd-run --user --scope -p Delegate=yes`"

static bool has_word(const char *list, const char *word)
{
	size_t length = strlen(word);

	for (const char *at = list; (at = strstr(at, word)); at += length)
		if ((at == list || strchr(" ,", at[-1])) && strchr(" ,\n", at[length]))
			return true;
	return false;
}

/* Our cgroup in the hierarchy that has the memory controller. */
static bool find_own(char path[PATH_MAX], bool *is_v2)
{
	char text[8192], *rest = text;

	pi_procfs_read(text, sizeof(text), "/proc/self/cgroup");
	*path = '\0';
	*is_v2 = true;
	for (char *line; *is_v2 && (line = strsep(&rest, "\n"));) {
		strsep(&line, ":");
		const char *controllers = strsep(&line, ":");
		if (line && (!*controllers || has_word(controllers, "memory"))) {
			snprintf(path, PATH_MAX, "%s", line);
			*is_v2 = !*controllers;
		}
	}
	return *path;
}

/* A container mounts only a part of the hierarchy, which is its `root`. */
static bool is_mounted_by(char *line, const char *own, struct pi_cgroup_place *place)
{
	char *kind = strstr(line, " - "), *fields[5];

	for (size_t i = 0; i < PI_COUNT(fields); i++)
		fields[i] = strsep(&line, " ");
	if (!kind || !line ||
	    (place->is_v2 ? strncmp(kind, " - cgroup2 ", 11) != 0
			  : strncmp(kind, " - cgroup ", 10) != 0 || !has_word(kind, "memory")))
		return false;

	const char *root = fields[3];
	size_t shared = strcmp(root, "/") == 0 ? 0 : strlen(root);
	return strncmp(own, root, shared) == 0 && strchr("/", own[shared]) &&
	       snprintf(place->path, PATH_MAX, "%s%s", fields[4],
			strcmp(own + shared, "/") == 0 ? "" : own + shared) < PATH_MAX;
}

static bool find_mount(const char *own, struct pi_cgroup_place *place)
{
	FILE *mounts = fopen("/proc/self/mountinfo", "re");
	PI_CLEANUP(free) char *line = NULL;
	bool found = false;

	for (size_t size; mounts && !found && getline(&line, &size, mounts) > 0;)
		found = is_mounted_by(line, own, place);
	if (mounts)
		fclose(mounts);
	return found;
}

static bool lists_memory(const char *folder, const char *file)
{
	char text[256];

	pi_procfs_read(text, sizeof(text), "%s/%s", folder, file);
	return has_word(text, "memory");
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
	char own[PATH_MAX];
	char *path = place->path;

	place->must_move_aside = false;
	if (!find_own(own, &place->is_v2) || !find_mount(own, place))
		return pi_fail(err, ENOTSUP,
			       "no cgroup file system with the memory controller is mounted");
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
