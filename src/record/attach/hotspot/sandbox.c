/* Reading another process's filter takes CAP_SYS_ADMIN and a ptrace stop. Nor can the agent try it
 * out, since the JVM has made new calls before it loads one. But a container's processes all have
 * that container's filter, so there a child of ours can try. */
#include "record/attach/hotspot/sandbox.h"

#include <sys/stat.h>

#include "sys/procfs.h"
#include "sys/seccomp.h"

/* A thread can add a filter for itself alone, and our signal handler would run under it. */
static long most_filters_in(pid_t pid)
{
	pi_pid_list tids = { 0 };
	long most = 0;

	pi_procfs_list(pid, &tids);
	for (size_t i = 0; i < tids.count; i++) {
		long filters = pi_seccomp_filters_of(pid, tids.items[i]);
		most = PI_MAX(most, filters);
	}
	free(tids.items);
	return most;
}

/* Filters cannot be dropped, so a process with as many as the container's first has added none. */
static bool has_our_filters(const struct pi_attach *peer, long filters)
{
	struct stat ours, theirs;

	return filters != PI_FILTERS_UNCOUNTED && filters == pi_seccomp_filters_of(1, 1) &&
	       filters == pi_seccomp_filters_of(getpid(), gettid()) &&
	       stat("/proc/self/ns/pid", &ours) == 0 &&
	       fstatat(peer->proc, "ns/pid", &theirs, 0) == 0 && ours.st_ino == theirs.st_ino;
}

int pi_peer_check_sandbox(const struct pi_attach *peer, struct pi_err *err)
{
	long filters = most_filters_in(peer->pid);
	const char *trust = secure_getenv(PI_TRUST_SECCOMP_VARIABLE);

	if (filters == 0)
		return 0;
	if (has_our_filters(peer, filters)) {
		int rc = pi_seccomp_try(PI_CALLER_ATTACHED, err);
		return rc < 0 ? pi_wrap(err, rc, "only the outside engine is safe for it") : 0;
	}
	if (trust && strcmp(trust, "1") == 0)
		return 0;
	return pi_fail(
		err, EPERM,
		"it has a seccomp filter that we cannot inspect, and that might kill it; use "
		"the outside engine, or run pinspect in its container, or, if the filter "
		"only makes calls fail, set " PI_TRUST_SECCOMP_VARIABLE "=1");
}
