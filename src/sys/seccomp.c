#include "sys/seccomp.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "sys/procfs.h"

#define CALL(name, first, callers)                \
	{                                         \
#name, SYS_##name, first, callers \
	}
#define STATUS_SIZE 16384
#define AGENT (PI_CALLER_PRELOADED | PI_CALLER_ATTACHED)

/* What a program may never call by itself. All other arguments are -1, so nothing takes effect. */
static const struct call {
	const char *name;
	long number, first;
	unsigned callers;
} calls[] = {
	CALL(perf_event_open, -1, PI_CALLER_PERF_EVENT),
	CALL(process_vm_writev, -1, PI_CALLER_WRITER),
	CALL(ptrace, -1, PI_CALLER_TRACER),
	CALL(clock_gettime, -1, AGENT),
	CALL(fcntl, -1, AGENT),
	CALL(ftruncate, -1, AGENT),
	CALL(kill, INT_MAX, AGENT),
	CALL(madvise, -1, AGENT),
	CALL(memfd_create, -1, AGENT),
	CALL(prctl, PR_GET_NAME, AGENT),
	CALL(process_vm_readv, -1, AGENT),
	CALL(rt_sigqueueinfo, -1, AGENT),
	CALL(rt_tgsigqueueinfo, -1, AGENT),
	CALL(socket, AF_UNIX, AGENT),
	CALL(timer_create, -1, AGENT),
	CALL(timer_delete, -1, AGENT),
	CALL(timer_settime, -1, AGENT),
	CALL(connect, -1, PI_CALLER_PRELOADED),
	CALL(getrusage, INT_MAX, PI_CALLER_PRELOADED),
	CALL(prctl, PR_SET_SYSCALL_USER_DISPATCH, PI_CALLER_PRELOADED),
	CALL(rt_sigtimedwait, -1, PI_CALLER_PRELOADED),
	CALL(sendmsg, -1, PI_CALLER_PRELOADED),
	CALL(shmat, -1, PI_CALLER_PRELOADED),
	CALL(shmctl, -1, PI_CALLER_PRELOADED),
	CALL(shmget, -1, PI_CALLER_PRELOADED),
	CALL(sigaltstack, -1, PI_CALLER_PRELOADED),
	CALL(timer_gettime, -1, PI_CALLER_PRELOADED),
	CALL(accept, -1, PI_CALLER_ATTACHED),
	CALL(bind, -1, PI_CALLER_ATTACHED),
	CALL(clock_nanosleep, -1, PI_CALLER_ATTACHED),
	CALL(getdents64, -1, PI_CALLER_ATTACHED),
	CALL(getsockopt, -1, PI_CALLER_ATTACHED),
	CALL(listen, -1, PI_CALLER_ATTACHED),
	CALL(mremap, -1, PI_CALLER_ATTACHED),
	CALL(prctl, PR_SET_NAME, PI_CALLER_ATTACHED),
	CALL(prctl, PR_SET_PTRACER, PI_CALLER_ATTACHED),
	CALL(shutdown, -1, PI_CALLER_ATTACHED),
#ifdef SYS_chown
	CALL(chmod, -1, PI_CALLER_ATTACHED),
	CALL(chown, -1, PI_CALLER_ATTACHED),
	CALL(rename, -1, PI_CALLER_ATTACHED),
	CALL(unlink, -1, PI_CALLER_ATTACHED),
#else
	CALL(fchmodat, -1, PI_CALLER_ATTACHED),
	CALL(fchownat, -1, PI_CALLER_ATTACHED),
	CALL(renameat, -1, PI_CALLER_ATTACHED),
	CALL(unlinkat, -1, PI_CALLER_ATTACHED),
#endif
};

long pi_seccomp_filters_of(pid_t pid, pid_t tid)
{
	/* Not on the stack, which may be a program's small one. */
	PI_CLEANUP(free) char *status = malloc(STATUS_SIZE);

	if (!status)
		return PI_FILTERS_UNCOUNTED;
	pi_procfs_read(status, STATUS_SIZE, "/proc/%d/task/%d/status", pid, tid);
	if (!pi_procfs_innermost(status, "Seccomp"))
		return 0;
	return pi_procfs_innermost(status, "Seccomp_filters") ?: PI_FILTERS_UNCOUNTED;
}

bool pi_seccomp_is_as_ours(pid_t pid, pid_t tid)
{
	return pi_seccomp_filters_of(pid, tid) <= pi_seccomp_filters_of(getpid(), getpid());
}

__attribute__((noreturn)) static void make_calls(enum pi_caller caller, volatile size_t *survived)
{
	/* The child's death must leave no core file. */
	prctl(PR_SET_DUMPABLE, 0);
	for (; *survived < PI_COUNT(calls); ++*survived) {
		const struct call *call = &calls[*survived];
		if (call->callers & caller)
			syscall(call->number, call->first, -1L, -1L, -1L, -1L, -1L);
	}
	_exit(0);
}

int pi_seccomp_try(enum pi_caller caller, struct pi_err *err)
{
	if (prctl(PR_GET_SECCOMP) == 0)
		return 0;

	size_t *survived = mmap(NULL, sizeof(*survived), PROT_READ | PROT_WRITE,
				MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (survived == MAP_FAILED)
		return pi_fail(err, errno, "mmap: %m");
	pid_t child = fork();
	if (child == 0)
		make_calls(caller, survived);
	int rc = child < 0 ? pi_fail(err, errno, "fork: %m") : 0;
	if (rc == 0)
		TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
	if (rc == 0 && *survived < PI_COUNT(calls))
		rc = pi_fail(err, EPERM, "a seccomp filter kills for calling %s",
			     calls[*survived].name);
	munmap(survived, sizeof(*survived));
	return rc;
}

/* Before Linux 5.16, a filter that kills one process takes all that share its memory. */
int pi_seccomp_spares(long number, long first)
{
	int status = 0;

	if (prctl(PR_GET_SECCOMP) == 0)
		return 1;

	pid_t pid = (pid_t)syscall(SYS_clone, CLONE_UNTRACED, 0, 0, 0, 0);
	if (pid == 0) {
		prctl(PR_SET_DUMPABLE, 0L);
		syscall(number, first, 0L, 0L, 0L, 0L, 0L);
		syscall(SYS_exit, 0);
	}
	if (pid < 0 || TEMP_FAILURE_RETRY(waitpid(pid, &status, __WALL)) != pid)
		return -errno;
	return status == 0;
}
