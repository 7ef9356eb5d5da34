#include "sys/own_cgroup.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/util.h"
#include "sys/procfs.h"

static bool has_word(const char *list, const char *word)
{
	size_t length = strlen(word);

	for (const char *at = list; (at = strstr(at, word)); at += length)
		if ((at == list || strchr(" ,", at[-1])) && strchr(" ,\n", at[length]))
			return true;
	return false;
}

static bool find_name(const char *process, const char *controller, char name[PATH_MAX],
		      struct pi_own_cgroup *own)
{
	char text[8192], *rest = text;

	pi_procfs_read(text, sizeof(text), "/proc/%s/cgroup", process);
	*name = '\0';
	own->is_v2 = true;
	for (char *line; own->is_v2 && (line = strsep(&rest, "\n"));) {
		strsep(&line, ":");
		const char *controllers = strsep(&line, ":");
		if (line && (!*controllers || has_word(controllers, controller))) {
			snprintf(name, PATH_MAX, "%s", line);
			own->is_v2 = !*controllers;
			own->is_comounted = strchr(controllers, ',') != NULL;
		}
	}
	return *name;
}

/* A container mounts only a part of the hierarchy, which is its `root`. */
static bool is_mounted_by(char *line, const char *name, const char *controller,
			  struct pi_own_cgroup *own)
{
	char *kind = strstr(line, " - "), *fields[5];

	for (size_t i = 0; i < PI_COUNT(fields); i++)
		fields[i] = strsep(&line, " ");
	if (!kind || !line ||
	    (own->is_v2 ? strncmp(kind, " - cgroup2 ", 11) != 0
			: strncmp(kind, " - cgroup ", 10) != 0 || !has_word(kind, controller)))
		return false;

	const char *root = fields[3];
	size_t shared = strcmp(root, "/") == 0 ? 0 : strlen(root);
	return strncmp(name, root, shared) == 0 && strchr("/", name[shared]) &&
	       snprintf(own->path, PATH_MAX, "%s%s", fields[4],
			strcmp(name + shared, "/") == 0 ? "" : name + shared) < PATH_MAX;
}

static bool find_mount(const char *name, const char *controller, struct pi_own_cgroup *own)
{
	FILE *mounts = fopen("/proc/self/mountinfo", "re");
	PI_CLEANUP(free) char *line = NULL;
	bool found = false;

	for (size_t size; mounts && !found && getline(&line, &size, mounts) > 0;)
		found = is_mounted_by(line, name, controller, own);
	if (mounts)
		fclose(mounts);
	return found;
}

bool pi_own_cgroup_find(const char *controller, struct pi_own_cgroup *own)
{
	char name[PATH_MAX];

	return find_name("self", controller, name, own) && find_mount(name, controller, own);
}

/* Version 1 has a huge number in place of "max". */
static uint64_t limit_in(const char *folder, const char *v2_file, const char *v1_file)
{
	char text[64];

	if (pi_procfs_read(text, sizeof(text), "%s/%s", folder, v2_file) <= 0)
		pi_procfs_read(text, sizeof(text), "%s/%s", folder, v1_file);

	long long limit = strtoll(text, NULL, 10);
	return limit > 0 && limit < INT64_MAX / 2 ? (uint64_t)limit : 0;
}

static uint64_t quota_of(const char *folder)
{
	return limit_in(folder, "cpu.max", "cpu.cfs_quota_us");
}

static uint64_t memory_limit_of(const char *folder)
{
	return limit_in(folder, "memory.max", "memory.limit_in_bytes");
}

static char *nearest_with(pid_t pid, const char *controller, uint64_t (*limit_of)(const char *))
{
	struct pi_own_cgroup cgroup;
	char process[16], name[PATH_MAX];

	snprintf(process, sizeof(process), "%d", pid);
	if (!find_name(process, controller, name, &cgroup) ||
	    !find_mount(name, controller, &cgroup))
		return NULL;
	for (char *slash; (slash = strrchr(cgroup.path, '/')); *slash = '\0')
		if (limit_of(cgroup.path))
			return strdup(cgroup.path);
	return NULL;
}

char *pi_cgroup_with_quota(pid_t pid)
{
	return nearest_with(pid, "cpu", quota_of);
}

char *pi_cgroup_with_memory_limit(pid_t pid)
{
	return nearest_with(pid, "memory", memory_limit_of);
}

/* The key ends with a space. */
static uint64_t statistic(const char *text, const char *key)
{
	for (const char *at = text; (at = strstr(at, key)); at++)
		if (at == text || at[-1] == '\n')
			return strtoull(at + strlen(key), NULL, 10);
	return 0;
}

void pi_cgroup_periods(const char *folder, uint64_t *all, uint64_t *throttled)
{
	char text[1024];

	pi_procfs_read(text, sizeof(text), "%s/cpu.stat", folder);
	*all = statistic(text, "nr_periods ");
	*throttled = statistic(text, "nr_throttled ");
}

double pi_cgroup_memory_use(const char *folder)
{
	uint64_t limit = memory_limit_of(folder);
	char text[4096];

	pi_procfs_read(text, sizeof(text), "%s/memory.stat", folder);

	uint64_t used = (statistic(text, "total_rss ") + statistic(text, "total_shmem "))
				?: statistic(text, "anon ") + statistic(text, "shmem ");
	return limit ? (double)used / (double)limit : 0;
}

bool pi_cgroup_lists(const char *folder, const char *file, const char *controller)
{
	char text[256];

	pi_procfs_read(text, sizeof(text), "%s/%s", folder, file);
	return has_word(text, controller);
}

uint64_t pi_cgroup_cpu_ns(const char *folder)
{
	char text[64];

	pi_procfs_read(text, sizeof(text), "%s/cpu.stat", folder);
	return statistic(text, "usage_usec ") * PI_US;
}
