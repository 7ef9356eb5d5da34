#include <ctype.h>
#include <signal.h>
#include <stdio.h>
#include <strings.h>

#include "base/clock.h"
#include "base/lines.h"
#include "base/quantity.h"
#include "calltree/jprof/probe_manager.h"
#include "calltree/jprof/selection.h"
#include "calltree/points.h"
#include "cli/cli.h"
#include "cli/record/events.h"
#include "cli/record/intervals.h"
#include "cli/record/itrace.h"
#include "cli/record/messages.h"
#include "cli/record/rotation.h"
#include "format/part_name.h"
#include "format/record.h"
#include "read/query/digest.h"
#include "read/symbols/embed.h"
#include "record/attach/hotspot/caller.h"
#include "record/itrace/log.h"
#include "record/launch/session.h"
#include "record/sources/tasks/tasks.h"

#define FEWEST_BYTES 1000
#define MOST_BYTES 1000000000

/* A counter that interrupts more often than this leaves the program no time to run. */
#define SMALLEST_HARDWARE_COUNT 1000
#define AUTO_CPU_INTERVAL (10 * PI_MS)

static int embed_symbols(int from, int to, struct pi_err *err)
{
	return pi_embed_symbols(from, to, pi_cli_warn, err);
}

static struct {
	struct pi_session_options session;
	struct pi_intervals intervals;
	struct pi_itrace_options itrace;
	bool chose_signal, has_duration, has_limit, full_commands, all, traces, is_auto;
} request = { .session = {
		      .path = PI_DEFAULT_FILE,
		      .rotation.on_message = pi_record_tell_message,
		      .make_digest = pi_make_digest,
		      .embed_symbols = embed_symbols,
		      .on_no_symbols = pi_record_tell_no_symbols,
		      .on_attached = pi_record_tell_attached,
		      .on_complete = pi_record_tell_complete,
		      .on_failure = pi_record_tell_failure,
		      .on_kept = pi_record_tell_kept,
		      .on_killed = pi_record_tell_killed,
	      } };

static struct pi_plan *const plan = &request.session.plan;

static void push_event(struct pi_planned_event planned)
{
	if (plan->count == PI_MAX_PLANNED)
		pi_usage_error("at most %d events fit in a recording", PI_MAX_PLANNED);
	plan->events[plan->count++] = planned;
}

static void add_event(const char *name)
{
	if (strcasecmp(name, "auto") == 0) {
		request.is_auto = true;
		return;
	}
	if (strcasecmp(name, "itrace") == 0) {
		request.traces = true;
		return;
	}

	struct pi_planned_event planned = pi_record_find_event(name);
	for (size_t i = 0; i < plan->count; i++)
		if (strcmp(plan->events[i].name, planned.name) == 0)
			return;
	push_event(planned);
}

static bool loads_nothing(void)
{
	return request.all || plan->engine == PI_ENGINE_OUTSIDE;
}

/* Adds what is safe in production, and was not named. */
static void add_automatic_events(void)
{
	static const char *const names[] = { "cpu",	   "wall",     "jvm",	 "alloc", "lock",
					     "exceptions", "requests", "malloc", "rss" };

	for (size_t i = 0; i < PI_COUNT(names); i++) {
		size_t count = plan->count;
		const struct pi_event_source *source = pi_record_find_event(names[i]).source;
		bool needs_agent = source->needs & PI_NEEDS_JVM_SAMPLER;

		if (!needs_agent || source->without_agent || !loads_nothing())
			add_event(names[i]);
		if (plan->count == count)
			continue;
		plan->events[count].is_optional = needs_agent;
		if (plan->events[count].source == &pi_cpu_source)
			plan->events[count].interval = AUTO_CPU_INTERVAL;
	}
}

static void take_events(char *list)
{
	pi_take_each(list, add_event);
}

/* The events that have stacks come first, then those that trace, then those that are no source. */
static const char *list_event(size_t index, const char **help)
{
	static const char *const others[][2] = {
		{ "auto", "all that is safe in production, for `pinspect explain`" },
		{ "itrace", "every instruction; see below" },
		{ "page-faults", "the stacks that cause page faults" },
		{ "cycles", "a hardware counter; `pinspect doctor` lists more" },
		{ NULL, NULL },
	};

	for (int has_stacks = 1; has_stacks >= 0; has_stacks--)
		for (const struct pi_event_source *const *source = pi_event_sources; *source;
		     source++)
			if ((*source)->name &&
			    !!((*source)->traits & PI_TRAIT_STACKS) == has_stacks && index-- == 0) {
				*help = (*source)->summary;
				return (*source)->name;
			}
	*help = others[index][1];
	return others[index][0];
}

static void add_pid(const char *text)
{
	pi_pid_list *pids = &request.session.targets.pids;
	pid_t pid = pi_parse_pid(text);

	for (size_t i = 0; i < pids->count; i++)
		if (pids->items[i] == pid)
			return;
	if (!pi_vector_push(pids, pid))
		pi_cli_fail("out of memory");
}

static void take_pids(char *list)
{
	pi_take_each(list, add_pid);
}

static void take_caller(char *text PI_UNUSED)
{
	if (!pi_caller_open() || !pi_vector_push(&request.session.targets.pids, pi_caller_pid()))
		pi_usage_error("--" PI_CALLER_OPTION " is for pinspect_start()");
}

static void take_interval(char *text)
{
	pi_intervals_add(&request.intervals, text);
}

static void take_rotate(char *text)
{
	pi_parse_limit(&request.session.rotation.file, "--rotate", text);
}

static void take_keep(char *text)
{
	pi_parse_limit(&request.session.rotation.keep, "--keep", text);
}

static void take_engine(char *name)
{
	if (pi_itrace_set_engine(&request.itrace, name))
		return;
	for (plan->engine = 0; plan->engine < PI_ENGINES; plan->engine++)
		if (strcasecmp(name, pi_engine_names[plan->engine]) == 0)
			return;
	pi_usage_error("unknown engine '%s'; there are perf, timer and outside", name);
}

static void take_list(const char *option, const char *list, const char **taken)
{
	pi_selection selection = { 0 };
	struct pi_err err;

	if (strpbrk(list, ",\"\n"))
		pi_usage_error("%s: join entries with + or -, not with commas or quotes", option);
	if (*taken)
		pi_usage_error("%s: give one list; join entries with + or -", option);

	int rc = pi_selection_add(&selection, list, &err);
	pi_selection_clear(&selection);
	if (rc < 0)
		pi_usage_error("%s: %s", option, err.msg);
	*taken = list;
}

static void take_methods(char *list)
{
	take_list("--methods", list, &plan->methods);
}

static void take_trace(char *list)
{
	take_list("--trace", list, &plan->traced);
}

static void take_points(char *file)
{
	static char *text;
	struct pi_points points = { 0 };
	struct pi_err err;

	if (plan->points)
		pi_usage_error("--points: give one file");
	if (pi_read_small_text(file, &text, &err) < 0)
		pi_usage_error("--points: %s", err.msg);

	int rc = pi_points_parse(&points, text, &err);
	pi_points_clear(&points);
	if (rc < 0)
		pi_usage_error("--points: %s: %s", file, err.msg);
	plan->points = text;
}

static void take_call(char *text)
{
	struct pi_err err;

	if (strcasecmp(text, "all") == 0)
		request.itrace.call = PI_EVERY_CALL;
	else if (pi_parse_count(text, &request.itrace.call, &err) < 0 || request.itrace.call == 0)
		pi_usage_error("--call takes a number from 1, or all");
}

static void take_adaptive(char *file)
{
	static char path[PATH_MAX];
	struct pi_err err;

	if (file && !realpath(file, path))
		pi_usage_error("--adaptive: cannot read %s: %m", file);
	plan->adaptive = file ? path : "";
	if (strpbrk(plan->adaptive, ",\""))
		pi_usage_error("--adaptive: a JVM's options cannot hold the comma or quote in %s",
			       path);
	if (pi_probe_manager_check(plan->adaptive, &err) < 0)
		pi_usage_error("--adaptive: %s", err.msg);
}

/* Real-time signals are left out: they queue, and the kernel sends a fatal SIGIO when too many
 * do. */
static void take_signal(char *text)
{
	static const struct {
		const char *name;
		int number;
	} signals[] = { { "URG", SIGURG },	 { "WINCH", SIGWINCH },	  { "PROF", SIGPROF },
			{ "VTALRM", SIGVTALRM }, { "STKFLT", SIGSTKFLT }, { "PWR", SIGPWR },
			{ "USR1", SIGUSR1 },	 { "USR2", SIGUSR2 } };
	const char *name = strncasecmp(text, "SIG", 3) == 0 ? text + 3 : text;
	struct pi_err ignored;
	uint64_t number;

	if (pi_parse_count(text, &number, &ignored) < 0)
		number = 0;
	for (size_t i = 0; i < PI_COUNT(signals); i++) {
		plan->signal = signals[i].number;
		if (strcasecmp(name, signals[i].name) == 0 || number == (uint64_t)plan->signal)
			return;
	}
	pi_usage_error("cannot sample by signal '%s'; choose URG, WINCH, PROF, VTALRM, "
		       "STKFLT, PWR, USR1 or USR2",
		       text);
}

static void check_agent_event(const struct pi_planned_event *planned)
{
	if (request.all)
		pi_usage_error("%s needs a command or -p, not -a", planned->name);
	if (plan->engine == PI_ENGINE_OUTSIDE)
		pi_usage_error("the outside engine cannot sample %s", planned->name);
	if (planned->source->unit == PI_UNIT_BYTES &&
	    (planned->interval < FEWEST_BYTES || planned->interval > MOST_BYTES))
		pi_usage_error("the interval of %s is not between 1k and 1G", planned->name);
}

static void complete_jvm_events(void)
{
	for (size_t i = 0; i < plan->count; i++) {
		struct pi_planned_event *planned = &plan->events[i];
		const struct pi_event_source *companion = planned->source->companion;
		bool needs_agent = planned->source->needs & PI_NEEDS_JVM_SAMPLER;

		if (needs_agent && !planned->source->without_agent)
			check_agent_event(planned);
		/* It is counted, so the user cannot choose an interval. */
		if (needs_agent && !planned->interval)
			planned->interval = 1;
		if (companion)
			push_event((struct pi_planned_event){
				companion, companion->name,
				.interval = companion->interval ?: planned->interval,
				.is_optional = planned->is_optional || !needs_agent });
	}
	for (size_t i = 0; loads_nothing() && i < plan->count; i++)
		plan->events[i].source =
			plan->events[i].source->without_agent ?: plan->events[i].source;
	if (loads_nothing())
		pi_plan_watch_native_locks(plan);
}

static void complete_plan(void)
{
	plan->rotates = pi_limit_is_set(request.session.rotation.file);
	if (request.full_commands || request.all)
		plan->commands = request.full_commands ? PI_COMMANDS_FULL : PI_COMMANDS_PROGRAM;
	pi_check_rotation(&request.session.rotation, plan, request.traces);
	pi_itrace_check_options(&request.itrace, &request.session, request.traces,
				pi_intervals_given(&request.intervals) || request.chose_signal);
	if (request.traces)
		return;
	plan->is_frugal = request.is_auto || plan->rotates;
	if (request.is_auto)
		add_automatic_events();
	if (plan->count == 0) {
		add_event(PI_CPU_TIME->name);
		if (plan->traced || plan->points)
			add_event(pi_wall_source.name);
	}
	if (pi_plan_find(plan, &pi_malloc_source) >= 0)
		add_event("rss");
	if (plan->traced || plan->points)
		add_event(pi_tasks_source.name);
	else if (pi_plan_find(plan, &pi_tasks_source) >= 0)
		pi_usage_error("tasks needs --trace or --points");
	pi_intervals_apply(&request.intervals, plan);
	complete_jvm_events();
	for (size_t i = 0; i < plan->count; i++) {
		const struct pi_planned_event *planned = &plan->events[i];
		if (plan->engine == PI_ENGINE_TIMER && !planned->event &&
		    planned->source->needs & PI_NEEDS_PERF_EVENT)
			pi_usage_error("the timer engine cannot record %s", planned->name);
		if (!planned->event || planned->event == PI_CPU_TIME)
			continue;
		if (plan->engine == PI_ENGINE_TIMER)
			pi_usage_error("the timer engine cannot sample %s, only cpu and wall",
				       planned->name);
		if (pi_event_is_hardware(planned->event) &&
		    planned->interval < SMALLEST_HARDWARE_COUNT)
			pi_usage_error("the interval of %s must be %d or more", planned->name,
				       SMALLEST_HARDWARE_COUNT);
	}
	bool has_calls = pi_plan_find(plan, &pi_calls_source) >= 0;
	if (!has_calls && (plan->methods || plan->counts_only))
		pi_usage_error("--methods and --counts-only need -e calls");
	if (plan->adaptive && (!has_calls || plan->counts_only))
		pi_usage_error("--adaptive needs -e calls, without --counts-only");
	if (has_calls && request.all)
		pi_usage_error("calls needs a command or -p, not -a");
	if (plan->itt_sync && pi_plan_find(plan, &pi_itt_source) < 0)
		pi_usage_error("--itt-sync needs -e itt");
	if (request.chose_signal && (plan->engine == PI_ENGINE_OUTSIDE || request.all))
		pi_usage_error("the outside engine uses no signal");
}

static void check_targets(void)
{
	const struct pi_session_options *session = &request.session;
	int kinds = (session->command != NULL) + (session->targets.pids.count > 0) + request.all;
	enum pi_engine engine = session->plan.engine;

	if (kinds == 0)
		pi_usage_error("name a command to run, as in: record -- java -jar "
			       "app.jar; or use -p PID or -a");
	if (kinds > 1)
		pi_usage_error("give only one of a command, -p, and -a or --cgroup");
	if (!session->command &&
	    (engine == PI_ENGINE_PERF || (engine == PI_ENGINE_TIMER && request.all)))
		pi_usage_error("the %s engine cannot be used with %s", pi_engine_names[engine],
			       request.all ? "-a" : "-p");
}

static int run(char **command)
{
	const struct pi_session_options *options = &request.session;
	struct pi_session_result result;
	struct pi_err err;

	if (strcmp(options->path, "-") == 0 || strcmp(options->path, "--") == 0)
		pi_usage_error("-o needs a file's name, not '%s'", options->path);
	if (request.has_duration && plan->duration_ns == 0)
		pi_usage_error("the duration 0 is out of range");
	if (request.has_limit && request.itrace.limit == 0)
		pi_usage_error("--limit must be 1 or more");
	request.session.command = *command ? command : NULL;
	check_targets();
	complete_plan();

	if ((request.traces ? pi_itrace_session_run(options, &request.itrace, &result, &err)
			    : pi_session_run(options, &result, &err)) == 0)
		return options->command	 ? pi_cli_exit_like(result.wait_status)
		       : result.complete ? PI_EXIT_OK
					 : PI_EXIT_FAILURE;
	pi_cli_message("%s", err.msg);
	if (result.exec_error)
		return pi_cli_exec_status(result.exec_error);
	return PI_EXIT_FAILURE;
}

static const char *const jit_code_names[] = {
	[PI_CODE_HOT] = "hot", [PI_CODE_ALL] = "all", [PI_CODE_NONE] = "none", NULL
};

static const struct pi_option table[] = {
	{ "pid", 'p', "PID,...", "these processes and their descendants", .take = take_pids },
	{ "all", 'a', NULL, "every process that you may observe", .given = &request.all },
	{ "cgroup", 0, "CGROUP", "every such process in this cgroup", .given = &request.all,
	  .text = &request.session.targets.cgroup },
	{ PI_CALLER_OPTION, 0, NULL, NULL, .take = take_caller },
	{ "output", 'o', "FILE",
	  "the recording (default: " PI_DEFAULT_FILE "); one that is there is kept as FILE.old",
	  .text = &request.session.path },
	{ "event", 'e', "EVENT,...", "what to record:", .take = take_events, .list = list_event },
	{ "interval", 'i', "TIME",
	  "time between samples, from 100us (default: 1ms); for wall, 10ms; for lock, 100us of "
	  "waiting",
	  .take = take_interval },
	{ .value = "-i, --interval COUNT",
	  "events between samples, for the other events; for alloc and malloc, bytes (default: "
	  "524288 and 262144)" },
	{ .value = "-i EVENT=INTERVAL", "either, for one event" },
	{ "duration", 'd', "TIME", "stop recording after this long; the command runs on",
	  .given = &request.has_duration, .duration = &request.session.plan.duration_ns },
	{ "rotate", 0, "LIMIT",
	  "make -o a folder, and begin a new file there after this long (60s, 10m), at this size "
	  "(50MB), or at either (60s,50MB)",
	  .take = take_rotate },
	{ "keep", 0, "LIMIT", "delete the oldest of those beyond this age or total size",
	  .take = take_keep },
	{ "jit-code", 0, "WHICH",
	  "generated code to keep for annotation: hot (default), all or none",
	  .choice = &request.session.plan.jit_code, jit_code_names },
	{ "full-commands", 0, NULL,
	  "keep every argument; by default credentials are masked, and -a keeps only each program "
	  "and its main class or jar",
	  .given = &request.full_commands },
	{ "trace", 0, "LIST",
	  "make each call of these Java methods a task, as in com.acme.Shop.order",
	  .take = take_trace },
	{ "points", 0, "FILE", "more methods at which requests begin; see docs/guides/requests.md",
	  .take = take_points },
	{ "methods", 0, "LIST",
	  "for calls: these, as in com.acme.*-com.acme.Id.hashCode (default: the application's)",
	  .take = take_methods },
	{ "counts-only", 0, NULL, "for calls: do not time them, which is far cheaper",
	  .given = &request.session.plan.counts_only },
	{ "adaptive", 0, "[=FILE]",
	  "for calls: take probes off tiny, hot methods; FILE is an .emconf",
	  .take = take_adaptive },
	{ "itt-sync", 0, NULL, "with itt, also the waits for and holds of the program's locks",
	  .given = &request.session.plan.itt_sync },
	{ "engine", 0, "NAME", "auto (default), perf, timer or outside", .take = take_engine },
	{ "signal", 0, "NAME", "the signal to sample by (default: one that is not in use)",
	  .given = &request.chose_signal, .take = take_signal },
	{ .help = "-e itrace records every instruction, by --engine translate or step:" },
	{ "from", 0, "FUNCTION", "only from its first entry to its return",
	  .text = &request.itrace.window },
	{ "call", 0, "N", "its Nth call in place of the first; or all", .take = take_call },
	{ "limit", 0, "N", "only N instructions; after either, the command runs on",
	  .given = &request.has_limit, .count = &request.itrace.limit },
	{ 0 },
};

const struct pi_command pi_record_command = {
	"record",
	"run a command and sample it",
	.usage = "pinspect record [OPTION...] -- COMMAND [ARGUMENT...]\n"
		 "pinspect record [OPTION...] -p PID,...\n"
		 "pinspect record [OPTION...] -a [--cgroup CGROUP]",
	.description = "Samples a command, or what is running already, with all the processes and "
		       "JVMs that it starts. Ctrl-C ends a recording of -p or -a.",
	.examples = "pinspect record -- java -jar app.jar\n"
		    "pinspect record -e cpu,wall -d 30s -p 1234\n"
		    "pinspect record -a -i 10ms --rotate 60s --keep 1h -o /var/lib/pinspect",
	.options = table,
	.syntax = PI_OPTIONS_FIRST,
	.run = run,
};
