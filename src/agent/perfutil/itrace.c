/* The ITrace calls of perfutil.h. */
#include "agent/perfutil/itrace.h"

#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <perfutil.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "agent/cpu.h"
#include "agent/perfutil/result.h"
#include "base/machine.h"
#include "protocol/itrace/pool.h"
#include "protocol/itrace/state.h"
#include "sys/procfs.h"

/* In the folder of this library, or in lib beside the command's bin. */
static int find_translator(char path[PATH_MAX], struct pi_err *err)
{
	static const char *const tails[] = { "/" PI_ITRACE_LIBRARY, "/../lib/" PI_ITRACE_LIBRARY };
	Dl_info self;

	if (PI_MACHINE != EM_X86_64)
		return pi_fail(err, ENOTSUP, "instructions can be traced on x86-64 only");
	if (dladdr((void *)find_translator, &self) &&
	    (realpath(self.dli_fname, path) || realpath("/proc/self/exe", path))) {
		char *end = strrchr(path, '/');
		for (size_t i = 0; i < PI_COUNT(tails); i++) {
			snprintf(end, (size_t)(path + PATH_MAX - end), "%s", tails[i]);
			if (access(path, R_OK) == 0)
				return 0;
		}
	}
	return pi_fail(err, ENOTSUP, PI_ITRACE_LIBRARY " is not beside libpinspect.so");
}

int pi_itrace_check_support(struct pi_err *why)
{
	char path[PATH_MAX];

	pi_err_set(why, "this process can be translated, and others stepped where ptrace may");
	return find_translator(path, why);
}

static int init(struct pi_err *err)
{
	int rc = pi_itrace_check_support(err);

	return rc < 0 ? rc : pi_itrace_init(err);
}

int ITraceInit(void)
{
	return PI_PERFUTIL_CALL(init);
}

/* Before anything else, so that the work of ending the trace is not in it. */
static void stop_translating(void)
{
	pi_syscall(SYS_getpid, PI_ITRACE_STOP_NOW);
}

int ITraceTerminate(void)
{
	stop_translating();
	return PI_PERFUTIL_CALL(pi_itrace_terminate);
}

int ITraceDisable(void)
{
	stop_translating();
	return PI_PERFUTIL_CALL(pi_itrace_disable);
}

int ITraceOff(void)
{
	stop_translating();
	return PI_PERFUTIL_CALL(pi_itrace_off);
}

static int enable_range(int first, int last, struct pi_err *err)
{
	if (first < 0 || last < first || last == 0)
		return pi_fail(err, EINVAL, "%d to %d is not a range of process ids", first, last);
	return pi_itrace_enable(&(struct pi_itrace_range){ first, last, false }, 1, err);
}

int ITraceEnableRange(int first, int last)
{
	return PI_PERFUTIL_CALL(enable_range, first, last);
}

int ITraceEnableGreater(int first)
{
	return ITraceEnableRange(first, INT_MAX);
}

int ITraceEnableAll(void)
{
	return ITraceEnableGreater(1);
}

static int check_pid(int pid, struct pi_err *err)
{
	char text[4096];

	if (pid == getpid())
		return 0;
	if (pid <= 0 || pi_procfs_read(text, sizeof(text), "/proc/%d/status", pid) <= 0 ||
	    pi_procfs_innermost(text, "Tgid") != pid)
		return pi_fail(err, EINVAL, "there is no process %d", pid);
	/* The kernel asks the same of whoever opens this as of a tracer. */
	snprintf(text, sizeof(text), "/proc/%d/mem", pid);

	PI_CLEANUP(pi_close) int fd = open(text, O_RDONLY | O_CLOEXEC);
	return fd < 0 ? pi_fail(err, EPERM, "you may not trace process %d", pid) : 0;
}

static int enable_list(const int *pids, int count, struct pi_err *err)
{
	struct pi_itrace_range ranges[ITRACE_MAX_PIDS];

	if (!pids || count < 1 || count > ITRACE_MAX_PIDS)
		return pi_fail(err, EINVAL, "a list has 1 to %d process ids", ITRACE_MAX_PIDS);
	for (int i = 0; i < count; i++) {
		int rc = check_pid(pids[i], err);
		if (rc < 0)
			return rc;
		ranges[i] = (struct pi_itrace_range){ pids[i], pids[i], true };
	}
	return pi_itrace_enable(ranges, (uint32_t)count, err);
}

int ITraceEnableList(const int *pids, int count)
{
	return PI_PERFUTIL_CALL(enable_list, pids, count);
}

int ITraceEnablePid(int pid)
{
	return ITraceEnableList(&pid, 1);
}

int ITraceEnableCurrent(void)
{
	return ITraceEnablePid(getpid());
}

int ITraceEnableThread(void)
{
	return PI_PERFUTIL_CALL(pi_itrace_enable_thread);
}

int ITraceSetSkipCount(int count)
{
	return PI_PERFUTIL_CALL(pi_itrace_set_skip_count, count);
}

static int translate_self(const struct pi_itrace_answer *answer, struct pi_err *err)
{
	char path[PATH_MAX];
	int rc = find_translator(path, err);

	if (rc < 0)
		return rc;

	void *library = dlopen(path, RTLD_NOW | RTLD_NODELETE);
	pi_itrace_start_function *start = library ? dlsym(library, PI_ITRACE_START) : NULL;
	if (!start)
		return pi_fail(err, ENOTSUP, "%s", dlerror());
	/* For Yama: the tracer reads our JIT's tables, and sends our other threads in. */
	pi_syscall(SYS_prctl, PR_SET_PTRACER, answer->tracer);
	/* Our preloaded sampler may trap system calls, which the translator's would not survive. It
	 * gives that up when it sees this call, whose mode the kernel refuses. */
	prctl(PR_SET_SYSCALL_USER_DISPATCH, -1L, 0, 0, 0);
	rc = start(answer->pool);
	return rc < 0 ? pi_fail(err, -rc, "cannot translate this thread: %s", strerror(-rc)) : 0;
}

static int turn_on(struct pi_err *err)
{
	struct pi_itrace_answer answer;
	struct pi_err later;
	int rc = pi_itrace_on(&answer, err);

	if (rc < 0 || !answer.pool[0] || (rc = translate_self(&answer, err)) == 0)
		return rc;
	return pi_itrace_off(&later) < 0 ? pi_wrap(err, rc, "%s", later.msg) : rc;
}

int ITraceOn(void)
{
	return PI_PERFUTIL_CALL(turn_on);
}
