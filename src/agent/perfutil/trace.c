/* The trace calls of perfutil.h, on which the Java class and `pinspect swtrace` rest too. */
#include <perfutil.h>

#include "agent/perfutil/result.h"
#include "agent/swtrace/hook.h"
#include "base/clock.h"
#include "measure/swtrace/control.h"
#include "measure/swtrace/save.h"
#include "sys/perf/event.h"

/* From TRACE_METRIC_ bits to PI_HOOK_ bits. */
#define METRIC_SHIFT 1

/* A counter that interrupts more often than this leaves the machine no time to run. */
#define SMALLEST_HARDWARE_COUNT 1000

#define SAME(a, b) _Static_assert((int)(a) == (int)(b), #a)
SAME(ALL_MAJORS, PI_ALL_MAJORS);
SAME(MAJOR_EXCEPTION, PI_MAJOR_EXCEPTION);
SAME(MAJOR_INTERRUPT, PI_MAJOR_INTERRUPT);
SAME(MAJOR_SYSCALL, PI_MAJOR_SYSCALL);
SAME(MAJOR_TPROF, PI_MAJOR_TPROF);
SAME(MAJOR_DISPATCH, PI_MAJOR_DISPATCH);
SAME(MAJOR_MODULE_MAP, PI_MAJOR_MODULE_MAP);
SAME(TRACE_MODE_STOP, PI_SWTRACE_STOP);
SAME(TRACE_MODE_WRAP, PI_SWTRACE_WRAP);
SAME(TRACE_MODE_STREAM, PI_SWTRACE_STREAM);
SAME(TRACE_METRIC_CPU_TIME << METRIC_SHIFT, PI_HOOK_CPU_NS);
SAME(TRACE_METRIC_PAGE_FAULTS << METRIC_SHIFT, PI_HOOK_PAGE_FAULTS);
SAME(TRACE_METRIC_SWITCHES << METRIC_SHIFT, PI_HOOK_SWITCHES);
SAME(TRACE_MAX_HOOK_DATA, PI_MAX_HOOK_DATA);

const volatile unsigned char *const PerfUtilQuietMajors =
	(const volatile unsigned char *)pi_swtrace_window.page.quiet;

int TraceInit(int size)
{
	return TraceInitMode(size, TRACE_MODE_STOP, NULL);
}

int TraceInitMode(int size, int mode, const char *file)
{
	return PI_PERFUTIL_CALL(pi_swtrace_init, size, mode, file);
}

int TraceTerminate(void)
{
	return PI_PERFUTIL_CALL(pi_swtrace_terminate);
}

int TraceDiscard(void)
{
	return PI_PERFUTIL_CALL(pi_swtrace_discard);
}

int TraceEnable(int major)
{
	return TraceEnableMetrics(major, 0);
}

static int enable(int major, unsigned metrics, struct pi_err *err)
{
	if (metrics > PI_HOOK_METRICS >> METRIC_SHIFT)
		return pi_fail(err, EINVAL, "%#x is not a set of metrics", metrics);
	return pi_swtrace_set_major(major, PI_MAJOR_ENABLED | metrics << METRIC_SHIFT, err);
}

int TraceEnableMetrics(int major, int metrics)
{
	return PI_PERFUTIL_CALL(enable, major, (unsigned)metrics);
}

int TraceDisable(int major)
{
	return PI_PERFUTIL_CALL(pi_swtrace_set_major, major, 0);
}

int TraceOn(void)
{
	return PI_PERFUTIL_CALL(pi_swtrace_set_on, true);
}

int TraceOff(void)
{
	return PI_PERFUTIL_CALL(pi_swtrace_set_on, false);
}

int TraceSuspend(void)
{
	return PI_PERFUTIL_CALL(pi_swtrace_set_suspended, true);
}

int TraceResume(void)
{
	return PI_PERFUTIL_CALL(pi_swtrace_set_suspended, false);
}

static unsigned current_state(void)
{
	return pi_swtrace_find_page() == 0 ? pi_swtrace_window.page.state : PI_SWTRACE_ABSENT;
}

int IsTraceOn(void)
{
	return pi_swtrace_is_on(current_state());
}

int IsTraceActive(void)
{
	return current_state() == PI_SWTRACE_ON;
}

int TraceQueryMajor(int major)
{
	if (!pi_is_major(major) || current_state() == PI_SWTRACE_ABSENT)
		return MAJOR_NOT_ENABLED;

	unsigned flags = pi_swtrace_window.page.majors[major];
	if (flags & PI_HOOK_METRICS)
		return MAJOR_ENABLED_MM;
	return flags ? MAJOR_ENABLED_NOMM : MAJOR_NOT_ENABLED;
}

static int set_rate(int rate, struct pi_err *err)
{
	if (rate < 1 || rate > TRACE_MAX_PROFILER_RATE)
		return pi_fail(err, EINVAL, "the rate %d is not from 1 to %d ticks a second", rate,
			       TRACE_MAX_PROFILER_RATE);
	return pi_swtrace_set_tick(PI_CPU_TIME->name, PI_SECOND / (uint64_t)rate, err);
}

int SetProfilerRate(int rate)
{
	return PI_PERFUTIL_CALL(set_rate, rate);
}

static int set_event(const char *name, int count, struct pi_err *err)
{
	const struct pi_perf_event *event = name ? pi_perf_event_named(name) : NULL;

	if (!event)
		return pi_fail(err, EINVAL, "unknown event '%s'", name ? name : "");
	if (event == PI_CPU_TIME)
		return pi_fail(err, EINVAL, "%s is not counted, but sampled at a rate",
			       event->name);

	int least = event->type == PERF_TYPE_HARDWARE ? SMALLEST_HARDWARE_COUNT : 1;
	if (count != 0 && count < least)
		return pi_fail(err, EINVAL, "the count of %s must be %d or more", event->name,
			       least);

	int rc = pi_perf_probe(event, event->kernel_only, err);
	if (rc < 0)
		return pi_wrap(err, rc == -EACCES || rc == -EPERM ? rc : -ENOTSUP,
			       "cannot sample %s", event->name);
	return pi_swtrace_set_tick(event->name, count ? (uint64_t)count : event->interval, err);
}

int SetProfilerEvent(const char *event, int count)
{
	return PI_PERFUTIL_CALL(set_event, event, count);
}

int TraceWriteBufferToFile(const char *file)
{
	return PI_PERFUTIL_CALL(pi_swtrace_save, file ? file : PI_SWTRACE_DEFAULT_FILE);
}

/* The parentheses keep the header's macros away. */
int(TraceHook)(int major, int minor, int value)
{
	int rc = pi_swtrace_hook(major, minor, value);

	return rc == 0 ? PERFUTIL_SUCCESS : pi_perfutil_result(rc);
}

int(TraceHookBuf)(int major, int minor, int length, const void *buffer)
{
	int rc = pi_swtrace_hook_data(major, minor, length, buffer);

	return rc == 0 ? PERFUTIL_SUCCESS : pi_perfutil_result(rc);
}
