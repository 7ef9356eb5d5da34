#include "agent/perfutil/probes.h"

#include <linux/capability.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "base/clock.h"
#include "sys/cpu_times.h"
#include "sys/perf/counters.h"
#include "sys/perf/thread_clock.h"
#include "sys/perf/tracepoint.h"
#include "sys/procfs.h"

#define TRIAL_STEPS 10000

/* Instructions, in the codes of Intel and AMD, or of Arm. */
#if defined(__x86_64__)
#define RAW_INSTRUCTIONS "rc0"
#else
#define RAW_INSTRUCTIONS "r08"
#endif

static int conclude(int rc, struct pi_err *why, const char *if_it_works)
{
	if (rc == 0)
		pi_err_set(why, "%s", if_it_works);
	return rc;
}

int pi_probe_time_sampling(struct pi_err *why)
{
	struct sigevent event = { .sigev_notify = SIGEV_NONE };
	int timer;

	if (pi_perf_probe(PI_CPU_TIME, false, why) == 0)
		return conclude(0, why, "by perf_event");
	/* As the agent does, which then needs no librt on an old glibc. */
	if (syscall(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &timer) < 0)
		return pi_wrap(why, -ENOTSUP, "there is no CPU timer (%m), nor perf_event");
	return conclude((int)syscall(SYS_timer_delete, timer), why, "by a CPU timer");
}

/* Some hypervisors offer counters that stay at zero. */
static int try_counting(int count, const char *const names[], struct pi_err *why)
{
	struct pi_counter_plan plan;
	struct pi_counters counters = { 0 };
	struct pi_count counts[PI_MAX_COUNTERS];
	int rc = pi_counter_plan_parse(&plan, count, names, count, PI_MODE_USER, why);

	if (rc == 0)
		rc = pi_counters_open(&counters, &plan, PI_THREAD_TARGET(0), why);
	if (rc == 0)
		rc = pi_counters_run(&counters, true, why);
	for (volatile int step = 0; rc == 0 && step < TRIAL_STEPS; step++)
		;
	if (rc == 0)
		rc = pi_counters_read(&counters, counts, why);
	pi_counters_close(&counters);
	for (int i = 0; rc == 0 && i < count; i++)
		if (counts[i].raw == 0 && counts[i].running_ns > 0)
			rc = pi_fail(why, ENOTSUP, "the counter of %s stays at zero", names[i]);
	return rc;
}

static const char *const basic_events[] = { "cycles", "instructions" };

/* The first event that really counts, or NULL. */
static const char *working_event(struct pi_err *why)
{
	struct pi_err ignored;

	for (size_t i = 0; i < PI_COUNT(basic_events); i++)
		if (try_counting(1, &basic_events[i], i == 0 ? why : &ignored) == 0)
			return basic_events[i];
	return NULL;
}

int pi_probe_named_counters(struct pi_err *why)
{
	return conclude(working_event(why) ? 0 : -ENOTSUP, why, "a generic hardware event counts");
}

int pi_probe_counters(struct pi_err *why)
{
	bool works = try_counting(1, (const char *[]){ RAW_INSTRUCTIONS }, why) == 0 ||
		     working_event(why);

	return conclude(works ? 0 : -ENOTSUP, why, "a hardware counter counts");
}

int pi_probe_cpi(struct pi_err *why)
{
	return conclude(try_counting(2, basic_events, why), why, "cycles and instructions count");
}

int pi_probe_event_sampling(struct pi_err *why)
{
	const char *name = working_event(why);

	return conclude(name ? pi_perf_probe(pi_perf_event_named(name), false, why) : -ENOTSUP, why,
			"a hardware counter can interrupt");
}

static bool may_trace_any_process(void)
{
	char status[8192];

	pi_procfs_read(status, sizeof(status), "/proc/thread-self/status");
	return strtoull(pi_procfs_field(status, "CapEff") ?: "", NULL, 16) >> CAP_SYS_PTRACE & 1;
}

static int try_java_frames(struct pi_err *why)
{
	long word = 0, copy, scope = 0;

	if (process_vm_readv(getpid(), &(struct iovec){ &copy, sizeof(copy) }, 1,
			     &(struct iovec){ &word, sizeof(word) }, 1, 0) < 0)
		return pi_fail(why, ENOTSUP, "a JVM's memory cannot be read: %m");
	pi_procfs_number("/proc/sys/kernel/yama/ptrace_scope", &scope);
	if (scope > (may_trace_any_process() ? 2 : 1))
		return pi_fail(why, EPERM,
			       "a JVM's memory cannot be read: kernel.yama.ptrace_scope is %ld",
			       scope);
	return 0;
}

int pi_probe_java_by_time(struct pi_err *why)
{
	return try_java_frames(why) ?: pi_probe_time_sampling(why);
}

int pi_probe_java_by_event(struct pi_err *why)
{
	return try_java_frames(why) ?: pi_probe_event_sampling(why);
}

int pi_probe_cpu_times(struct pi_err *why)
{
	struct pi_cpu_times times = { 0 };
	int rc = pi_cpu_times_update(&times, why);

	pi_cpu_times_clear(&times);
	return conclude(rc, why, "from /proc/stat");
}

int pi_probe_thread_time(struct pi_err *why)
{
	struct pi_thread_clock clock;
	struct timespec time;

	if (clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time) < 0)
		return pi_fail(why, ENOTSUP, "a thread's CPU clock cannot be read: %m");
	if (pi_thread_clock_open(&clock, pi_ticks_measure_scale(), why) < 0)
		return pi_wrap(why, 0, "with a system call for each reading");
	pi_thread_clock_close(&clock);
	return conclude(0, why, "without a system call");
}

int pi_probe_interrupts(struct pi_err *why)
{
	PI_CLEANUP(pi_close) int tracefs = pi_tracefs_open(why);
	struct pi_perf_event event;

	if (tracefs < 0)
		return tracefs;
	if (!pi_tracepoint_find(tracefs, "irq/irq_handler_entry", &event))
		return pi_fail(why, ENOTSUP, "this kernel has no tracepoints for them");
	return conclude(pi_perf_probe(&event, true, why), why, "by the kernel's tracepoints");
}

int pi_probe_dispatches(struct pi_err *why)
{
	struct perf_event_attr attr = { .type = pi_perf_no_event.type,
					.config = pi_perf_no_event.config,
					.disabled = 1,
					.exclude_kernel = 1,
					.context_switch = 1 };
	PI_CLEANUP(pi_close) int fd = pi_perf_open(&attr, 0, -1, 0);

	return fd < 0 ? pi_perf_explain(-fd, false, why)
		      : conclude(0, why, "by perf_event's records of context switches");
}
