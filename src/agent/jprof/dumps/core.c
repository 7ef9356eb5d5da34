/* Only another process may stop our threads and read their registers. The tracer shares our memory,
 * so starting it copies nothing; and if it dies, the kernel lets the threads go on. */
#include "agent/jprof/dumps/core.h"

#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "sys/seccomp.h"

#define MOST_THREADS (1 << 17)
#define LARGEST_TID (1 << 22)

struct tracer {
	_Alignas(16) char stack[256 << 10];
	int fd, proc_dir;
	int rc;
	bool has_stopped;
	size_t count;
	struct pi_stopped_thread threads[MOST_THREADS];
	uint8_t seen[LARGEST_TID / 8];
};

/* A first thread that has ended stays listed until the last one does, and cannot be traced. */
static bool has_ended(int tasks, const char *name)
{
	char link[64], byte;

	stpcpy(stpcpy(link, name), "/exe");
	return readlinkat(tasks, link, &byte, 1) < 0 && (errno == ENOENT || errno == ESRCH);
}

static int stop_thread(struct tracer *tracer, int tasks, const char *name)
{
	pid_t tid = (pid_t)strtol(name, NULL, 10);
	int status;

	if (tid <= 0 || tid >= LARGEST_TID || tracer->seen[tid / 8] & 1 << tid % 8)
		return 0;
	tracer->seen[tid / 8] |= 1 << tid % 8;
	if (tracer->count == MOST_THREADS)
		return -E2BIG;
	if (ptrace(PTRACE_SEIZE, tid, 0, 0) < 0) {
		int code = errno;
		return code == ESRCH || has_ended(tasks, name) ? 0 : -code;
	}
	ptrace(PTRACE_INTERRUPT, tid, 0, 0);
	if (waitpid(tid, &status, __WALL) == tid && WIFSTOPPED(status))
		tracer->threads[tracer->count++] =
			(struct pi_stopped_thread){ tid, status >> 16 ? 0 : WSTOPSIG(status) };
	return 0;
}

static int stop_listed(struct tracer *tracer)
{
	PI_CLEANUP(pi_close) int tasks = openat(tracer->proc_dir, "task", O_RDONLY | O_DIRECTORY);
	_Alignas(struct dirent64) char entries[8192];
	ssize_t size;
	int rc = 0;

	while (rc == 0 && (size = getdents64(tasks, entries, sizeof(entries))) != 0) {
		if (size < 0)
			return -errno;
		for (char *at = entries; at < entries + size && rc == 0;
		     at += ((struct dirent64 *)at)->d_reclen)
			rc = stop_thread(tracer, tasks, ((struct dirent64 *)at)->d_name);
	}
	return rc;
}

static int trace(void *argument)
{
	struct tracer *tracer = argument;
	size_t before;
	int rc;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	/* A thread may start another before it is stopped. */
	do {
		before = tracer->count;
		rc = stop_listed(tracer);
	} while (rc == 0 && tracer->count > before);
	tracer->has_stopped = rc == 0;
	if (rc == 0)
		rc = pi_core_file_write(tracer->fd, tracer->proc_dir, tracer->threads,
					tracer->count);
	for (size_t i = 0; i < tracer->count; i++)
		ptrace(PTRACE_DETACH, tracer->threads[i].tid, 0, (long)tracer->threads[i].signal);
	tracer->rc = rc;
	return 0;
}

/* The tracer uses this thread's errno, so the wait is a bare system call with no signal let in. */
static int run_tracer(struct tracer *tracer)
{
	uint64_t all = UINT64_MAX, old;

	tracer->rc = -ECANCELED;
	tracer->count = 0;
	memset(tracer->seen, 0, sizeof(tracer->seen));
	syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &old, sizeof(all));

	/* No signal at its end, and no wait of the program's sees it. */
	pid_t pid = clone(trace, tracer->stack + sizeof(tracer->stack),
			  CLONE_VM | CLONE_FILES | CLONE_UNTRACED, tracer);
	if (pid < 0)
		tracer->rc = -errno;
	else
		syscall(SYS_wait4, pid, NULL, __WALL, NULL);
	syscall(SYS_rt_sigprocmask, SIG_SETMASK, &old, NULL, sizeof(old));
	return tracer->rc;
}

int pi_core_write(int fd, struct pi_err *err)
{
	PI_CLEANUP(pi_close) int proc_dir = open("/proc/self", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	PI_CLEANUP(free) struct tracer *tracer = calloc(1, sizeof(*tracer));

	if (proc_dir < 0 || !tracer)
		return pi_fail(err, errno, "%m");
	tracer->fd = fd;
	tracer->proc_dir = proc_dir;

	int rc = pi_seccomp_spares(SYS_ptrace, PTRACE_SEIZE) > 0 ? run_tracer(tracer) : -EACCES;
	/* Under Yama, a process has to allow its own descendants. */
	if (rc == -EPERM && prctl(PR_SET_PTRACER, (long)getpid()) == 0) {
		rc = run_tracer(tracer);
		prctl(PR_SET_PTRACER, 0L);
	}
	if (rc < 0 && !tracer->has_stopped)
		return pi_fail(
			err, -rc,
			"cannot stop the threads (%s): ptrace may be forbidden, or a debugger "
			"attached; VMDUMPAGENT=HEAP and JAVA do without it",
			strerror(-rc));
	return rc < 0 ? pi_fail(err, -rc, "%s", strerror(-rc)) : 0;
}
