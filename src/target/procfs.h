/* procfs.h: the small text files of /proc and /sys. */
#ifndef PI_PROCFS_H
#define PI_PROCFS_H

#include <stdbool.h>
#include <sys/types.h>

#include "base/vector.h"

typedef PI_VECTOR(pid_t) pi_pid_list;

/* Reads up to size - 1 bytes and ends them with a NUL. Gives their number, or -errno and "". */
__attribute__((format(printf, 3, 4))) ssize_t pi_procfs_read(char *text, size_t size,
							     const char *path_format, ...);

bool pi_procfs_number(const char *path, long *number);

/* The text after "KEY:" and its blanks in a file like /proc/PID/status, or NULL. */
const char *pi_procfs_field(const char *text, const char *key);

/* The last number of a field that has one for each nested namespace, such as NSpid; or 0. */
long pi_procfs_innermost(const char *text, const char *key);

/* Appends the threads of a process, or with pid 0 all processes. False if it has ended. */
bool pi_procfs_list(pid_t pid, pi_pid_list *list);

#endif
