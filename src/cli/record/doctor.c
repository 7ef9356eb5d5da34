#include <perfutil.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include "agent/perfutil/queries.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/cli.h"
#include "record/launch/preload.h"
#include "record/launch/supervisor.h"
#include "record/perf/event_set.h"
#include "sys/memory.h"
#include "sys/perf/decode.h"
#include "sys/procfs.h"
#include "unwind/symbols/kernel_symbols.h"

__attribute__((format(printf, 3, 4))) static void show(const char *topic, bool works,
						       const char *format, ...)
{
	char text[1400];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	printf("  %-24s %-4s", topic, works ? "yes" : "no");
	pi_print_safe(stdout, text);
	putchar('\n');
}

static int try_timer(struct pi_err *err)
{
	struct sigevent event = { .sigev_notify = SIGEV_NONE };
	timer_t timer;

	if (timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) < 0)
		return pi_fail(err, errno, "timer_create: %m; check `ulimit -i`");
	return timer_delete(timer);
}

/* Yama and seccomp profiles judge a child differently from the process itself. */
static int try_reading_a_child(struct pi_err *err)
{
	static const uint64_t mark = 1;
	struct pi_memory memory = { .pid = fork() };

	if (memory.pid < 0)
		return pi_fail(err, errno, "fork: %m");
	while (memory.pid == 0)
		pause();
	bool read = pi_memory_word(&memory, (uintptr_t)&mark) == mark;
	pi_memory_release(&memory);
	kill(memory.pid, SIGKILL);
	waitpid(memory.pid, NULL, 0);
	if (read)
		return 0;

	long scope;
	if (pi_procfs_number("/proc/sys/kernel/yama/ptrace_scope", &scope) && scope >= 3)
		return pi_fail(
			err, memory.error,
			"kernel.yama.ptrace_scope is 3, which binds root too and lasts until "
			"the next boot; have it start at 1 or less");
	return pi_fail(
		err, memory.error,
		"process_vm_readv is refused (%s); set kernel.yama.ptrace_scope to 1 or less, "
		"or add CAP_SYS_PTRACE",
		strerror(memory.error));
}

static struct pi_plan plan_for(const char *event, enum pi_engine engine)
{
	struct pi_plan plan = { .count = 1, .engine = engine };

	pi_planned_event_named(event, &plan.events[0]);
	return plan;
}

/* Decides the plan as `record` does for a command. */
static int decide(struct pi_plan *plan, struct pi_err *err)
{
	char path[PATH_MAX];
	int rc = pi_plan_decide(plan, PI_PROGRAM_UNKNOWN, err);

	if (rc < 0 || plan->engine != PI_ENGINE_TIMER)
		return rc;
	return pi_preload_find_library(PI_SAMPLER_LIBRARY, path, err) ?: try_timer(err);
}

static void show_engine(enum pi_engine engine, const char *description)
{
	struct pi_plan plan = plan_for(PI_CPU_TIME->name, engine);
	struct pi_err err;
	bool works = decide(&plan, &err) == 0;

	show(pi_engine_names[engine], works, "%s", works ? description : err.msg);
}

static void show_library(const char *topic, const char *name)
{
	struct pi_err err;
	char path[PATH_MAX];
	bool found = pi_preload_find_library(name, path, &err) == 0;

	show(topic, found, "%s", found ? path : err.msg);
}

static void show_locked_memory(const struct pi_plan *plan)
{
	struct pi_event_set set = { 0 };
	struct pi_err err;

	if (pi_event_set_open_rings(&set, plan, &err) < 0)
		show("locked memory", false, "%s", err.msg);
	else if (pi_perf_rings_stack_size(set.samples) < PI_PERF_STACK_SIZE)
		show("locked memory", false,
		     "what is left has room for only %zu KB of each stack; " PI_MORE_LOCKED_MEMORY,
		     pi_perf_rings_stack_size(set.samples) >> 10);
	else
		show("locked memory", true,
		     "room for %zu samples on each CPU, of which %zu are online",
		     pi_perf_rings_size(set.samples) / PI_PERF_LARGEST_RECORD,
		     pi_cpus_count(&set.online));
	pi_event_set_close(&set);
}

/* Returns the name of the engine that `record` would choose, or NULL. */
static const char *show_engines(void)
{
	struct pi_plan plan = plan_for(PI_CPU_TIME->name, PI_ENGINE_AUTO);
	struct timespec tick = { 0 };
	struct pi_err err;
	char timer[100];

	clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
	snprintf(timer, sizeof(timer),
		 "is preloaded; a sample every kernel tick at most, which is %.3g ms here",
		 (double)pi_timespec_ns(tick) / PI_MS);
	puts("\nEngines");
	show_engine(PI_ENGINE_PERF, "the kernel samples; only a JVM gets the sampler's help");
	show_engine(PI_ENGINE_TIMER, timer);
	show_engine(PI_ENGINE_OUTSIDE, "the kernel samples; no process is changed");
	show_library("sampler", PI_SAMPLER_LIBRARY);
	show_library("library", PI_LIBRARY_NAME);
	if (decide(&plan, &err) < 0)
		return NULL;
	if (plan.engine != PI_ENGINE_TIMER)
		show_locked_memory(&plan);
	return pi_engine_names[plan.engine];
}

static void show_frames(void)
{
	struct pi_err err;
	bool works = try_reading_a_child(&err) == 0;

	puts("\nFrames");
	show("reading processes", works, "%s", works ? "a child's memory may be read" : err.msg);
	show("Java frames", works, "%s", works ? "from a JVM's memory" : "they need that");
	works = pi_perf_probe(PI_CPU_TIME, true, &err) == 0;
	show("kernel frames", works, "%s", works ? "time in the kernel is sampled" : err.msg);

	struct pi_kernel_symbols *symbols = pi_kernel_symbols_new();
	show("kernel names", symbols != NULL, "%s",
	     symbols ? "from /proc/kallsyms"
		     : "/proc/kallsyms hides addresses; add CAP_SYSLOG, or set "
		       "kernel.kptr_restrict "
		       "to 0 and kernel.perf_event_paranoid to 1");
	pi_kernel_symbols_free(symbols);
}

static void show_running(void)
{
	struct pi_err err;
	long yama = 0;
	struct pi_plan plan = plan_for(PI_CPU_TIME->name, PI_ENGINE_OUTSIDE);
	bool perf = pi_plan_decide_attached(&plan, (struct pi_capabilities){ .readable = true },
					    &err) == 0;

	puts("\nWhat is running already");
	show("one process (-p)", perf, "%s",
	     perf ? "from outside" : "only JVMs, through their attach protocol");
	if (pi_procfs_number("/proc/sys/kernel/yama/ptrace_scope", &yama) && yama > 0 && geteuid())
		show("its memory", false,
		     "kernel.yama.ptrace_scope is %ld; set it to 0, or add CAP_SYS_PTRACE", yama);
	if (!perf)
		show("all processes (-a)", false, "%s", err.msg);
	else
		show("all processes (-a)", true, "%s",
		     pi_perf_may_watch_cpus(-1) ? "on every CPU"
						: "only this user's; for all, set "
						  "kernel.perf_event_paranoid to 0 or add "
						  "CAP_PERFMON");
}

static void show_source(const struct pi_event_source *source)
{
	struct pi_plan plan = plan_for(source->name, PI_ENGINE_AUTO);
	bool is_sched = source == &pi_sched_source;
	struct pi_err err;

	if (decide(&plan, &err) < 0)
		show(source->name, false, "%s", err.msg);
	else if (is_sched && plan.engine == PI_ENGINE_TIMER)
		show(source->name, true, "only each thread's totals: %s", plan.why_timer.msg);
	else if (is_sched && pi_event_set_probe_interrupts(&err) < 0)
		show(source->name, true, "without interrupts: %s", err.msg);
	else
		show(source->name, true, "%s", is_sched ? "with interrupts" : source->summary);
}

static void show_events(void)
{
	struct pi_err err, previous = { "" };

	puts("\nEvents");
	for (const struct pi_event_source *const *source = pi_event_sources; *source; source++)
		if ((*source)->name)
			show_source(*source);
	for (const struct pi_perf_event *event = PI_CPU_TIME + 1; event->name; event++) {
		struct pi_plan plan = plan_for(event->name, PI_ENGINE_AUTO);
		/* The probe comes first, because its message lacks the event's name. */
		if (pi_perf_probe(event, event->kernel_only, &err) == 0 &&
		    decide(&plan, &err) == 0) {
			show(event->name, true, "one sample in %llu by default",
			     (unsigned long long)event->interval);
			previous.msg[0] = '\0';
			continue;
		}
		show(event->name, false, "%s",
		     strcmp(err.msg, previous.msg) ? err.msg : "likewise");
		previous = err;
	}
}

static void show_queries(void)
{
	struct pi_err why;

	puts("\nPerfUtil");
	for (const struct pi_perfutil_query *query = pi_perfutil_queries; query->name; query++) {
		printf("  %-34s %-4s", query->name, query->ask(&why) == 0 ? "yes" : "no");
		pi_print_safe(stdout, why.msg);
		putchar('\n');
	}
	printf("  %-34s %p\n", "GetSystemAddressRangeStart", GetSystemAddressRangeStart());
}

static int run(char **operands)
{
	struct utsname system = { 0 };

	if (*operands)
		pi_usage_error("unexpected argument '%s'", *operands);
	pi_raise_descriptor_limit();
	uname(&system);
	printf("pinspect " PI_VERSION " on Linux %s (%s), as user %u\n", system.release,
	       system.machine, getuid());
	const char *engine = show_engines();
	show_frames();
	show_running();
	show_events();
	show_queries();
	if (!engine) {
		puts("\n`pinspect record` has no engine to choose here.");
		return PI_EXIT_FAILURE;
	}
	printf("\n`pinspect record` will use the %s engine.\n", engine);
	return PI_EXIT_OK;
}

const struct pi_command pi_doctor_command = {
	"doctor",
	"say what this machine permits, and how to get the rest",
	.usage = "pinspect doctor",
	.description = "Tries what this machine permits this user, and says how to get the rest.",
	.examples = "pinspect doctor",
	.run = run,
};
