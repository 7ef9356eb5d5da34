#include "target/identity.h"

#include <stdlib.h>

#include "target/procfs.h"

#define PID_BITS 22 /* PID_MAX_LIMIT */
#define IDENTITY_MASK ((UINT64_C(1) << 56) - 1)

/* Places in /proc/PID/stat, as proc(5) numbers them. */
enum {
	STAT_PARENT = 4,
	STAT_THREADS = 20,
	STAT_START_TIME = 22,
	STAT_EXIT_SIGNAL = 38,
};

uint64_t pi_identity_of(pid_t pid, pid_t *parent)
{
	char text[8192];
	long long fields[STAT_EXIT_SIGNAL + 1];

	pi_procfs_read(text, sizeof(text), "/proc/%d/stat", pid);
	char *at = strrchr(text, ')');
	if (!at || strlen(at) < 3)
		return 0;

	char state = at[2];
	at += 3;
	for (int i = STAT_PARENT; i <= STAT_EXIT_SIGNAL; i++)
		fields[i] = strtoll(at, &at, 10);
	/* The first thread is a zombie also while the others run on. */
	if (fields[STAT_EXIT_SIGNAL] < 0 || state == 'X' ||
	    (state == 'Z' && fields[STAT_THREADS] <= 1))
		return 0;
	if (parent)
		*parent = (pid_t)fields[STAT_PARENT];

	pi_procfs_read(text, sizeof(text), "/proc/%d/status", pid);
	uint64_t inner_pid = (uint64_t)(pi_procfs_innermost(text, "NSpid") ?: pid);
	return ((uint64_t)fields[STAT_START_TIME] << PID_BITS | inner_pid) & IDENTITY_MASK;
}
