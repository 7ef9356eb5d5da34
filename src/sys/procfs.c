#include "sys/procfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/util.h"

ssize_t pi_procfs_read(char *text, size_t size, const char *path_format, ...)
{
	char path[PATH_MAX];
	va_list args;

	va_start(args, path_format);
	vsnprintf(path, sizeof(path), path_format, args);
	va_end(args);

	PI_CLEANUP(pi_close) int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? -1 : read(fd, text, size - 1);
	text[PI_MAX(length, 0)] = '\0';
	return length < 0 ? -errno : length;
}

bool pi_procfs_number(const char *path, long *number)
{
	char text[32], *end;

	pi_procfs_read(text, sizeof(text), "%s", path);
	*number = strtol(text, &end, 10);
	return end != text;
}

const char *pi_procfs_field(const char *text, const char *key)
{
	size_t length = strlen(key);

	for (const char *line = text; line; line = strchr(line, '\n')) {
		line += *line == '\n';
		if (strncmp(line, key, length) == 0 && line[length] == ':')
			return line + length + 1 + strspn(line + length + 1, " \t");
	}
	return NULL;
}

long pi_procfs_innermost(const char *text, const char *key)
{
	const char *at = pi_procfs_field(text, key);
	long number = 0;

	while (at && *at >= '0' && *at <= '9') {
		char *end;
		number = strtol(at, &end, 10);
		at = end + strspn(end, " \t");
	}
	return number;
}

bool pi_procfs_stat(pid_t pid, pid_t tid, struct pi_procfs_stat *stat)
{
	char text[1024];

	if (tid)
		pi_procfs_read(text, sizeof(text), "/proc/%d/task/%d/stat", pid, tid);
	else
		pi_procfs_read(text, sizeof(text), "/proc/%d/stat", pid);
	/* The name may hold any character, a parenthesis too. */
	char *name = strchr(text, '('), *at = strrchr(text, ')');
	if (!name || !at || at < name || strlen(at) < 3)
		return false;
	snprintf(stat->name, sizeof(stat->name), "%.*s", (int)(at - name - 1), name + 1);
	stat->state = at[2];
	at += 3;
	for (int i = PI_STAT_PARENT; i <= PI_STAT_EXIT_SIGNAL; i++)
		stat->fields[i] = strtoll(at, &at, 10);
	return true;
}

bool pi_procfs_list(pid_t pid, pi_pid_list *list)
{
	char path[32] = "/proc";

	if (pid)
		snprintf(path, sizeof(path), "/proc/%d/task", pid);
	DIR *folder = opendir(path);
	if (!folder)
		return false;
	for (const struct dirent *entry; (entry = readdir(folder));) {
		pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);
		if (id > 0 && !pi_vector_push(list, id))
			break;
	}
	closedir(folder);
	return true;
}
