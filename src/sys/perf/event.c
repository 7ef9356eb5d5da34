#include "sys/perf/event.h"

#include <ctype.h>
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "sys/cpus.h"
#include "sys/procfs.h"
#include "sys/seccomp.h"

#define SOFTWARE(name, alias, config, interval, kernel_only)                                      \
	{                                                                                         \
		name, alias, PERF_COUNT_SW_##config, interval, PERF_TYPE_SOFTWARE, kernel_only, 0 \
	}
#define HARDWARE(name, alias, config, interval)                                             \
	{                                                                                   \
		name, alias, PERF_COUNT_HW_##config, interval, PERF_TYPE_HARDWARE, false, 0 \
	}

const struct pi_perf_event pi_perf_events[] = {
	SOFTWARE("cpu", "cpu-clock", CPU_CLOCK, PI_MS, false),
	SOFTWARE("page-faults", "faults", PAGE_FAULTS, 100, false),
	SOFTWARE("minor-faults", NULL, PAGE_FAULTS_MIN, 100, false),
	SOFTWARE("major-faults", NULL, PAGE_FAULTS_MAJ, 1, false),
	SOFTWARE("context-switches", "cs", CONTEXT_SWITCHES, 10, true),
	SOFTWARE("cpu-migrations", "migrations", CPU_MIGRATIONS, 1, true),
	HARDWARE("cycles", "cpu-cycles", CPU_CYCLES, 10000000),
	HARDWARE("instructions", NULL, INSTRUCTIONS, 10000000),
	HARDWARE("cache-references", NULL, CACHE_REFERENCES, 100000),
	HARDWARE("cache-misses", NULL, CACHE_MISSES, 100000),
	HARDWARE("branches", "branch-instructions", BRANCH_INSTRUCTIONS, 1000000),
	HARDWARE("branch-misses", NULL, BRANCH_MISSES, 100000),
	HARDWARE("bus-cycles", NULL, BUS_CYCLES, 1000000),
	HARDWARE("ref-cycles", NULL, REF_CPU_CYCLES, 10000000),
	HARDWARE("stalled-cycles-frontend", NULL, STALLED_CYCLES_FRONTEND, 10000000),
	HARDWARE("stalled-cycles-backend", NULL, STALLED_CYCLES_BACKEND, 10000000),
	{ 0 },
};

const struct pi_perf_event pi_perf_no_event = SOFTWARE("none", NULL, DUMMY, 0, false);

bool pi_perf_name_matches(const char *typed, const char *name)
{
	for (; *name; typed++, name++)
		if ((*typed == '_' ? '-' : tolower((unsigned char)*typed)) != *name)
			return false;
	return *typed == '\0';
}

const struct pi_perf_event *pi_perf_event_named(const char *name)
{
	if (pi_perf_name_matches(name, "task-clock"))
		return PI_CPU_TIME;
	for (const struct pi_perf_event *event = pi_perf_events; event->name; event++)
		if (pi_perf_name_matches(name, event->name) ||
		    (event->alias && pi_perf_name_matches(name, event->alias)))
			return event;
	return NULL;
}

/* systemd's filters kill for the call. Trying it takes a fork, so only a new filter repeats
 * that. */
static int check_filters(void)
{
	static _Atomic long spared_under = -1, killed_under = -1;

	if (prctl(PR_GET_SECCOMP) == 0)
		return 0;

	long filters = pi_seccomp_filters_of(getpid(), (pid_t)syscall(SYS_gettid));
	if (filters == killed_under || filters == spared_under)
		return filters == killed_under ? -EPERM : 0;

	int spared = pi_seccomp_spares(SYS_perf_event_open, 0);
	if (spared < 0)
		return spared;
	*(spared ? &spared_under : &killed_under) = filters;
	return spared ? 0 : -EPERM;
}

int pi_perf_open_member(struct perf_event_attr *attr, pid_t pid, int cpu, int leader,
			unsigned long flags)
{
	int rc = check_filters();

	if (rc < 0)
		return rc;
	attr->size = sizeof(*attr);

	struct perf_event_attr fitted = *attr;
	if (cpu >= 0 && !pi_attr_fit_to_cpu(&fitted, cpu))
		return -ENODEV;

	long fd = syscall(SYS_perf_event_open, &fitted, pid, cpu, leader,
			  flags | PERF_FLAG_FD_CLOEXEC);
	return fd < 0 ? -errno : (int)fd;
}

int pi_perf_open(struct perf_event_attr *attr, pid_t pid, int cpu, unsigned long flags)
{
	return pi_perf_open_member(attr, pid, cpu, -1, flags);
}

int pi_perf_explain(int code, bool kernel, struct pi_err *err)
{
	long paranoid = 0;
	int needed = kernel ? 1 : 2;

	if (code == ENOENT || code == EOPNOTSUPP || code == ENODEV)
		return pi_fail(err, code,
			       "this CPU has no such counter, or a virtual machine hides it");
	if (code == EACCES && pi_procfs_number("/proc/sys/kernel/perf_event_paranoid", &paranoid) &&
	    paranoid > needed)
		return pi_fail(
			err, code,
			"kernel.perf_event_paranoid is %ld; set it to %d, or give pinspect %s",
			paranoid, needed,
			/* Levels above 2 are Debian's own, and ignore CAP_PERFMON. */
			paranoid > 2 ? "CAP_SYS_ADMIN" : "CAP_PERFMON");
	if (code == EACCES || code == EPERM || code == ENOSYS)
		return pi_fail(err, code,
			       "perf_event_open is refused (%s), as by a container's seccomp "
			       "profile; allow that call, or add CAP_PERFMON",
			       strerror(code));
	if (code == EMFILE)
		return pi_fail(err, code,
			       "perf_event has too few descriptors; raise the hard limit, "
			       "`ulimit -Hn`");
	return pi_fail(err, code, "perf_event_open: %s", strerror(code));
}

int pi_perf_probe(const struct pi_perf_event *event, bool kernel, struct pi_err *err)
{
	struct perf_event_attr attr = {
		.type = event->type,
		.config = event->config,
		.sample_period = event->interval,
		.disabled = 1,
		.exclude_kernel = !kernel,
		.exclude_hv = 1,
	};
	PI_CLEANUP(pi_close) int fd = pi_perf_open(&attr, 0, -1, 0);

	return fd < 0 ? pi_perf_explain(-fd, kernel, err) : 0;
}

bool pi_perf_may_watch_cpus(int cgroup)
{
	struct perf_event_attr attr = {
		.type = pi_perf_no_event.type,
		.config = pi_perf_no_event.config,
		.disabled = 1,
		.exclude_kernel = 1,
	};
	PI_CLEANUP(pi_close)
	int fd = pi_perf_open(&attr, cgroup, sched_getcpu(), cgroup < 0 ? 0 : PERF_FLAG_PID_CGROUP);

	return fd >= 0;
}
