#include "measure/rmss/cgroup.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "sys/scope.h"

#define PREFIX "pinspect-rmss-"
#define ASIDE PREFIX "aside"

/* A killed process that waits for a disk goes in its own time. */
#define TIMEOUT_MS 30000

/* Returns 0 or -errno. */
__attribute__((format(printf, 3, 4))) static int put(int dir, const char *name, const char *format,
						     ...)
{
	PI_CLEANUP(pi_close) int fd = openat(dir, name, O_WRONLY | O_CLOEXEC);
	char text[32];
	va_list args;

	va_start(args, format);
	int length = vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	return fd >= 0 && write(fd, text, (size_t)length) == length ? 0 : -errno;
}

/* The number after `key` at the start of a line. */
static uint64_t get(int dir, const char *name, const char *key)
{
	PI_CLEANUP(pi_close) int fd = openat(dir, name, O_RDONLY | O_CLOEXEC);
	char text[8192] = "\n";

	if (fd < 0 || read(fd, text + 1, sizeof(text) - 2) <= 0)
		return PI_NOT_KNOWN;
	for (const char *line = text; (line = strchr(line, '\n')) && *++line;)
		if (strncmp(line, key, strlen(key)) == 0)
			return strtoull(line + strlen(key), NULL, 10);
	return PI_NOT_KNOWN;
}

/* With those of the cgroups in it. */
static void list_processes(int dir, pi_pid_list *pids)
{
	pids->count = 0;
	pi_scope_list(&(struct pi_scope){ .cgroup = dir }, pids);
}

static void move_processes(int from, int to)
{
	pi_pid_list pids = { 0 };

	list_processes(from, &pids);
	for (size_t i = 0; i < pids.count; i++)
		put(to, "cgroup.procs", "%d", pids.items[i]);
	free(pids.items);
}

static int open_child(int parent, const char *name)
{
	return openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/* A cgroup is left only if keeper and caller were both killed. One that is in use is locked. */
static void remove_leftovers(const struct pi_cgroup *cgroup)
{
	DIR *folder = opendir(cgroup->place->path);

	for (const struct dirent *entry; folder && (entry = readdir(folder));) {
		if (strncmp(entry->d_name, PREFIX, strlen(PREFIX)) != 0)
			continue;

		PI_CLEANUP(pi_close) int dir = open_child(cgroup->parent, entry->d_name);
		if (dir >= 0 && flock(dir, LOCK_EX | LOCK_NB) == 0)
			unlinkat(cgroup->parent, entry->d_name, AT_REMOVEDIR);
	}
	if (folder)
		closedir(folder);
}

/* Returns a locked descriptor, or -errno. */
static int make_child(int parent, const char *name)
{
	/* Until we have the lock, another run may take it for a leftover. */
	for (int tries = 0; tries < 100; tries++) {
		if (mkdirat(parent, name, 0755) < 0)
			return -errno;

		int dir = open_child(parent, name);
		if (dir >= 0 && flock(dir, LOCK_EX) == 0 &&
		    faccessat(dir, "cgroup.procs", F_OK, 0) == 0)
			return dir;
		pi_close(dir);
		unlinkat(parent, name, AT_REMOVEDIR);
	}
	return -EBUSY;
}

static int make_folder(struct pi_cgroup *cgroup, const struct pi_cgroup_place *place,
		       struct pi_err *err)
{
	*cgroup = (struct pi_cgroup){ .place = place, .dir = -1, .aside = -1 };
	cgroup->parent = open_child(AT_FDCWD, place->path);
	if (cgroup->parent < 0)
		return pi_fail(err, errno, "open %.600s: %m", place->path);
	remove_leftovers(cgroup);

	/* Processes of several PID namespaces may share the parent. */
	cgroup->dir = -EEXIST;
	for (int i = 0; cgroup->dir == -EEXIST; i++) {
		snprintf(cgroup->name, sizeof(cgroup->name), PREFIX "%d-%d", gettid(), i);
		cgroup->dir = make_child(cgroup->parent, cgroup->name);
	}
	if (cgroup->dir < 0)
		return pi_fail(err, -cgroup->dir, "make a cgroup in %.600s: %s", place->path,
			       strerror(-cgroup->dir));
	return 0;
}

static int move_aside(struct pi_cgroup *cgroup, struct pi_err *err)
{
	int rc = cgroup->aside = make_child(cgroup->parent, ASIDE);

	if (rc >= 0) {
		move_processes(cgroup->parent, cgroup->aside);
		rc = put(cgroup->parent, "cgroup.subtree_control", "+memory");
	}
	return rc < 0 ? pi_fail(err, -rc, "enable the memory controller in %.600s: %s",
				cgroup->place->path, strerror(-rc))
		      : 0;
}

static const char *limit_file(const struct pi_cgroup *cgroup)
{
	return cgroup->place->is_v2 ? "memory.max" : "memory.limit_in_bytes";
}

static int set_limit(const struct pi_cgroup *cgroup, uint64_t limit, struct pi_err *err)
{
	int rc = put(cgroup->dir, limit_file(cgroup), "%" PRIu64, limit);

	return rc < 0 ? pi_fail(err, -rc, "set %s: %s", limit_file(cgroup), strerror(-rc)) : 0;
}

int pi_cgroup_make(struct pi_cgroup *cgroup, const struct pi_cgroup_place *place, uint64_t limit,
		   struct pi_err *err)
{
	int rc = make_folder(cgroup, place, err);

	if (rc == 0 && place->must_move_aside)
		rc = move_aside(cgroup, err);
	/* If the parent has the OOM killer off, a command without memory would wait for ever. */
	if (rc == 0 && !place->is_v2 &&
	    get(cgroup->dir, "memory.oom_control", "oom_kill_disable ") == 1)
		put(cgroup->dir, "memory.oom_control", "0");
	return rc == 0 && limit ? set_limit(cgroup, limit, err) : rc;
}

int pi_cgroup_probe(struct pi_err *err)
{
	struct pi_cgroup_place place;
	struct pi_cgroup cgroup;
	int rc = pi_cgroup_find_place(&place, err);

	if (rc < 0)
		return rc;
	rc = make_folder(&cgroup, &place, err);
	if (rc == 0 && !place.must_move_aside)
		rc = set_limit(&cgroup, 1 << 30, err);
	pi_cgroup_remove(&cgroup);
	return rc;
}

int pi_cgroup_enter(const struct pi_cgroup *cgroup)
{
	return put(cgroup->dir, "cgroup.procs", "0");
}

void pi_cgroup_list(const struct pi_cgroup *cgroup, pi_pid_list *pids)
{
	list_processes(cgroup->dir, pids);
}

void pi_cgroup_kill(const struct pi_cgroup *cgroup)
{
	pi_pid_list pids = { 0 };

	for (int ms = 0; list_processes(cgroup->dir, &pids), pids.count > 0 && ms < TIMEOUT_MS;
	     ms++) {
		for (size_t i = 0; i < pids.count; i++)
			kill(pids.items[i], SIGKILL);
		usleep(1000);
	}
	free(pids.items);
}

/* The command may have made cgroups of its own. False if one is still in use. */
static bool remove_tree(int parent, const char *name)
{
	int fd = open_child(parent, name);
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);

	for (const struct dirent *entry; folder && (entry = readdir(folder));)
		if (entry->d_type == DT_DIR && entry->d_name[strspn(entry->d_name, ".")])
			remove_tree(fd, entry->d_name);
	if (folder)
		closedir(folder);
	else
		pi_close(fd);
	return unlinkat(parent, name, AT_REMOVEDIR) == 0 || errno != EBUSY;
}

struct pi_cgroup_figures pi_cgroup_figures(const struct pi_cgroup *cgroup)
{
	bool v2 = cgroup->place->is_v2;
	int dir = cgroup->dir;
	uint64_t file = get(dir, "memory.stat", "workingset_refault_file ");

	return (struct pi_cgroup_figures){
		.refaults = file == PI_NOT_KNOWN
				    ? get(dir, "memory.stat", "workingset_refault ")
				    : file + get(dir, "memory.stat", "workingset_refault_anon "),
		.oom_kills = get(dir, v2 ? "memory.events" : "memory.oom_control", "oom_kill "),
		.peak_bytes = get(dir, v2 ? "memory.peak" : "memory.max_usage_in_bytes", ""),
	};
}

void pi_cgroup_remove(struct pi_cgroup *cgroup)
{
	if (cgroup->dir >= 0) {
		/* Unlike memory.max, this reclaims without reporting that memory is out. */
		put(cgroup->dir, cgroup->place->is_v2 ? "memory.high" : "memory.force_empty", "0");
		for (int ms = 0; !remove_tree(cgroup->parent, cgroup->name) && ms < TIMEOUT_MS;
		     ms++)
			usleep(1000);
	}
	if (cgroup->aside >= 0) {
		put(cgroup->parent, "cgroup.subtree_control", "-memory");
		move_processes(cgroup->aside, cgroup->parent);
		unlinkat(cgroup->parent, ASIDE, AT_REMOVEDIR);
	}
	pi_close(cgroup->dir);
	pi_close(cgroup->aside);
	pi_close(cgroup->parent);
}

/* Another run may hold the lock for a moment, to see whether this is a leftover. */
static bool lock_soon(int dir)
{
	for (int ms = 0; ms < 1000; ms++, usleep(1000))
		if (flock(dir, LOCK_EX | LOCK_NB) == 0)
			return true;
	return false;
}

void pi_cgroup_remove_orphan(const struct pi_cgroup_place *place, pid_t maker)
{
	struct pi_cgroup cgroup = { .place = place, .dir = -1, .aside = -1 };
	DIR *folder = opendir(place->path);
	char stem[32];

	if (!folder)
		return;
	cgroup.parent = open_child(AT_FDCWD, place->path);
	snprintf(stem, sizeof(stem), PREFIX "%d-", maker);
	for (const struct dirent *entry; cgroup.dir < 0 && (entry = readdir(folder));) {
		if (strncmp(entry->d_name, stem, strlen(stem)) != 0)
			continue;
		snprintf(cgroup.name, sizeof(cgroup.name), "%.47s", entry->d_name);

		PI_CLEANUP(pi_close) int dir = open_child(cgroup.parent, cgroup.name);
		if (dir >= 0 && lock_soon(dir)) {
			cgroup.dir = dir;
			dir = -1;
			pi_cgroup_kill(&cgroup);
		}
	}
	closedir(folder);
	if (place->must_move_aside)
		cgroup.aside = open_child(cgroup.parent, ASIDE);
	pi_cgroup_remove(&cgroup);
}
