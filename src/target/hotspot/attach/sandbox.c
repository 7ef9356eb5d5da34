/*
 * Reading another process's filter takes CAP_SYS_ADMIN and a ptrace stop. Nor can the agent try it
 * out, since the JVM has made new calls before it loads one. But a container's processes all have
 * that container's filter, so there a child of ours can try.
 */
#include "target/hotspot/attach/sandbox.h"

#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "target/procfs.h"

/* Before Linux 5.9, a status file tells only that there is a filter. */
#define UNCOUNTED LONG_MAX

#define CALL(name, first)                \
	{                                \
#name, SYS_##name, first \
	}

/* What the JVM may not have called yet. All other arguments are -1, so nothing takes effect. */
static const struct call {
	const char *name;
	long number, first;
} calls[] = {
	/* The JVM's listener. */
	CALL(socket, AF_UNIX),
	CALL(bind, -1),
	CALL(listen, -1),
	CALL(accept, -1),
	CALL(getsockopt, -1),
	CALL(shutdown, -1),
#ifdef SYS_chown
	CALL(chmod, -1),
	CALL(chown, -1),
	CALL(rename, -1),
	CALL(unlink, -1),
#else
	CALL(fchmodat, -1),
	CALL(fchownat, -1),
	CALL(renameat, -1),
	CALL(unlinkat, -1),
#endif
	/* The agent. */
	CALL(clock_gettime, -1),
	CALL(clock_nanosleep, -1),
	CALL(fcntl, -1),
	CALL(ftruncate, -1),
	CALL(getdents64, -1),
	CALL(kill, INT_MAX),
	CALL(madvise, -1),
	CALL(memfd_create, -1),
	CALL(mremap, -1),
	CALL(prctl, PR_GET_NAME),
	CALL(prctl, PR_SET_NAME),
	CALL(prctl, PR_SET_PTRACER),
	CALL(process_vm_readv, -1),
	CALL(rt_sigqueueinfo, -1),
	CALL(rt_tgsigqueueinfo, -1),
	CALL(timer_create, -1),
	CALL(timer_delete, -1),
	CALL(timer_settime, -1),
};

static long filters_of(pid_t pid, pid_t tid)
{
	char status[16384];

	pi_procfs_read(status, sizeof(status), "/proc/%d/task/%d/status", pid, tid);
	if (!pi_procfs_innermost(status, "Seccomp"))
		return 0;
	return pi_procfs_innermost(status, "Seccomp_filters") ?: UNCOUNTED;
}

/* A thread can add a filter for itself alone, and our signal handler would run under it. */
static long most_filters_in(pid_t pid)
{
	pi_pid_list tids = { 0 };
	long most = 0;

	pi_procfs_list(pid, &tids);
	for (size_t i = 0; i < tids.count; i++) {
		long filters = filters_of(pid, tids.items[i]);
		most = PI_MAX(most, filters);
	}
	free(tids.items);
	return most;
}

/* Filters cannot be dropped, so whoever has as many as the container's first process added none. */
static bool has_our_filters(const struct pi_attach *peer, long filters)
{
	struct stat ours, theirs;

	return filters != UNCOUNTED && filters == filters_of(1, 1) &&
	       filters == filters_of(getpid(), gettid()) && stat("/proc/self/ns/pid", &ours) == 0 &&
	       fstatat(peer->proc, "ns/pid", &theirs, 0) == 0 && ours.st_ino == theirs.st_ino;
}

__attribute__((noreturn)) static void make_calls(volatile size_t *survived)
{
	/* So that its death leaves no core file. */
	prctl(PR_SET_DUMPABLE, 0);
	for (; *survived < PI_COUNT(calls); ++*survived)
		syscall(calls[*survived].number, calls[*survived].first, -1L, -1L, -1L, -1L, -1L);
	_exit(0);
}

static int try_calls(struct pi_err *err)
{
	size_t *shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE,
			      MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (shared == MAP_FAILED)
		return pi_fail(err, errno, "mmap: %m");
	pid_t child = fork();
	if (child == 0)
		make_calls(shared);
	int rc = child < 0 ? pi_fail(err, errno, "fork: %m") : 0;
	if (rc == 0)
		TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
	if (rc == 0 && *shared < PI_COUNT(calls))
		rc = pi_fail(err, EPERM,
			     "its seccomp filter would kill it for calling %s, so only the outside "
			     "engine can reach it",
			     calls[*shared].name);
	munmap(shared, sizeof(*shared));
	return rc;
}

int pi_peer_check_sandbox(const struct pi_attach *peer, struct pi_err *err)
{
	long filters = most_filters_in(peer->pid);
	const char *trust = secure_getenv(PI_TRUST_SECCOMP_VARIABLE);

	if (filters == 0)
		return 0;
	if (has_our_filters(peer, filters))
		return try_calls(err);
	if (trust && strcmp(trust, "1") == 0)
		return 0;
	return pi_fail(
		err, EPERM,
		"it has a seccomp filter that we cannot inspect, and that might kill it; use "
		"the outside engine, or run pinspect in its container, or, if the filter "
		"only makes calls fail, set " PI_TRUST_SECCOMP_VARIABLE "=1");
}
