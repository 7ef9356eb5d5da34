#include "sys/identity.h"

#include <stdlib.h>

#include "sys/procfs.h"

#define PID_BITS 22 /* PID_MAX_LIMIT */
#define IDENTITY_MASK ((UINT64_C(1) << 56) - 1)

uint64_t pi_identity_of(pid_t pid, pid_t *parent)
{
	char text[8192];
	struct pi_procfs_stat stat;

	if (!pi_procfs_stat(pid, 0, &stat))
		return 0;
	/* The first thread is a zombie also while the others run on. */
	if (stat.fields[PI_STAT_EXIT_SIGNAL] < 0 || stat.state == 'X' ||
	    (stat.state == 'Z' && stat.fields[PI_STAT_THREADS] <= 1))
		return 0;
	if (parent)
		*parent = (pid_t)stat.fields[PI_STAT_PARENT];

	pi_procfs_read(text, sizeof(text), "/proc/%d/status", pid);
	uint64_t inner_pid = (uint64_t)(pi_procfs_innermost(text, "NSpid") ?: pid);
	return ((uint64_t)stat.fields[PI_STAT_START_TIME] << PID_BITS | inner_pid) & IDENTITY_MASK;
}
