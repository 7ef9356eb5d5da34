/* procfs.h: the small text files of /proc and /sys. */
#ifndef PI_SYS_PROCFS_H
#define PI_SYS_PROCFS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/vector.h"

typedef PI_VECTOR(pid_t) pi_pid_list;

/* Reads up to size - 1 bytes and ends them with a NUL. Returns their number, or -errno and "". */
__attribute__((format(printf, 3, 4))) ssize_t pi_procfs_read(char *text, size_t size,
							     const char *path_format, ...);

bool pi_procfs_number(const char *path, long *number);

/* The text after "KEY:" and its blanks in a file like /proc/PID/status, or NULL. */
const char *pi_procfs_field(const char *text, const char *key);

/* The last number of a field that has one for each nested namespace, such as NSpid; or 0. */
long pi_procfs_innermost(const char *text, const char *key);

/* The fields of a stat file, by their numbers in proc(5). */
enum {
	PI_STAT_PARENT = 4,
	PI_STAT_FLAGS = 9,
	PI_STAT_MINOR_FAULTS = 10,
	PI_STAT_MAJOR_FAULTS = 12,
	PI_STAT_CHILDREN_USER = 16, /* in ticks */
	PI_STAT_CHILDREN_SYSTEM = 17,
	PI_STAT_THREADS = 20,
	PI_STAT_START_TIME = 22, /* in ticks since the boot */
	PI_STAT_EXIT_SIGNAL = 38,
};

struct pi_procfs_stat {
	char name[16];
	char state;
	int64_t fields[PI_STAT_EXIT_SIGNAL + 1];
};

/* Of a thread, or with tid 0 of the whole process. False if it has ended. */
bool pi_procfs_stat(pid_t pid, pid_t tid, struct pi_procfs_stat *stat);

/* Appends the threads of a process, or with pid 0 all processes. False if it has ended. */
bool pi_procfs_list(pid_t pid, pi_pid_list *list);

#endif
