#include <ctype.h>
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <strings.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "calltree/jprof/probe_manager.h"
#include "calltree/jprof/selection.h"
#include "cli/cli.h"
#include "cli/record/events.h"
#include "cli/record/intervals.h"
#include "cli/record/itrace.h"
#include "cli/record/messages.h"
#include "cli/record/rotation.h"
#include "format/record.h"
#include "record/launch/session.h"

#define FEWEST_BYTES 1000
#define MOST_BYTES 1000000000

/* A counter that interrupts more often than this leaves the program no time to run. */
#define SMALLEST_HARDWARE_COUNT 1000

static const char help[] =
	"Usage: pinspect record [OPTION...] -- COMMAND [ARGUMENT...]\n"
	"       pinspect record [OPTION...] -p PID,...\n"
	"       pinspect record [OPTION...] -a [--cgroup CGROUP]\n\n"
	"Samples a command, or what is running already, with all the processes and JVMs that it\n"
	"starts. Ctrl-C ends a recording of -p or -a.\n\n"
	"  -p, --pid PID,...     these processes and their descendants\n"
	"  -a, --all             every process that you may observe\n"
	"      --cgroup CGROUP   every such process in this cgroup\n"
	"  -o, --output FILE     the recording (default: " PI_DEFAULT_FILE "); one that is there\n"
	"                        is kept as FILE.old\n"
	"  -e, --event EVENT,... cpu (default), wall, alloc, lock, calls, sched, itt, hooks,\n"
	"                        syscalls, exceptions, mappings, page-faults, cycles...\n"
	"                        (`pinspect doctor` lists those)\n"
	"  -i, --interval TIME   time between samples, from 100us (default: 1ms); for wall, 10ms;\n"
	"                        for lock, 100us of waiting\n"
	"  -i, --interval COUNT  events between samples, for the other events; for alloc,\n"
	"                        bytes (default: 524288)\n"
	"  -i EVENT=INTERVAL     either, for one event\n"
	"  -d, --duration TIME   stop recording after this long; the command runs on\n"
	"      --rotate LIMIT    make -o a folder, and begin a new file there after this long\n"
	"                        (60s, 10m), at this size (50MB), or at either (60s,50MB)\n"
	"      --keep LIMIT      delete the oldest of those beyond this age or total size\n"
	"      --jit-code WHICH  generated code to keep for annotation: hot (default), all or "
	"none\n"
	"      --full-commands   keep every argument; by default credentials are masked, and -a\n"
	"                        keeps only each program and its main class or jar\n"
	"      --methods LIST    for calls: these, as in com.acme.*-com.acme.Id.hashCode "
	"(default:\n"
	"                        the application's)\n"
	"      --counts-only     for calls: do not time them, which is far cheaper\n"
	"      --adaptive[=FILE] for calls: take probes off tiny, hot methods; FILE is an .emconf\n"
	"      --itt-sync        with itt, also the waits for and holds of the program's locks\n"
	"      --engine NAME     auto (default), perf, timer or outside\n"
	"      --signal NAME     the signal to sample by (default: one that is not in use)\n\n"
	"-e itrace records every instruction, by --engine translate or step:\n"
	"      --from FUNCTION   only from its first entry to its return\n"
	"      --limit N         only N instructions; after either, the command runs on\n"
	"\nExamples:\n"
	"  pinspect record -- java -jar app.jar\n"
	"  pinspect record -e cpu,wall -d 30s -p 1234\n"
	"  pinspect record -a -i 10ms --rotate 60s --keep 1h -o /var/lib/pinspect\n";

enum {
	OPTION_CGROUP = 256,
	OPTION_ADAPTIVE,
	OPTION_COUNTS_ONLY,
	OPTION_METHODS,
	OPTION_ENGINE,
	OPTION_FROM,
	OPTION_FULL_COMMANDS,
	OPTION_ITT_SYNC,
	OPTION_JIT_CODE,
	OPTION_KEEP,
	OPTION_LIMIT,
	OPTION_ROTATE,
	OPTION_SIGNAL
};

struct request {
	struct pi_session_options session;
	struct pi_intervals intervals;
	struct pi_itrace_options itrace;
	bool chose_signal, all, traces;
};

static int add_event(struct request *request, const char *name)
{
	struct pi_plan *plan = &request->session.plan;
	struct pi_planned_event planned;

	if (strcasecmp(name, "itrace") == 0) {
		request->traces = true;
		return PI_EXIT_OK;
	}
	if (pi_record_find_event(name, &planned) != PI_EXIT_OK)
		return PI_EXIT_USAGE;
	for (size_t i = 0; i < plan->count; i++)
		if (strcmp(plan->events[i].name, planned.name) == 0)
			return PI_EXIT_OK;
	if (plan->count == PI_MAX_PLANNED)
		return pi_cli_usage_error("record", "at most %d events fit in a recording",
					  PI_MAX_PLANNED);
	plan->events[plan->count++] = planned;
	return PI_EXIT_OK;
}

static int add_pid(struct request *request, const char *text)
{
	pi_pid_list *pids = &request->session.targets.pids;
	char *end;
	long pid = strtol(text, &end, 10);

	if (!isdigit((unsigned char)text[0]) || *end || pid < 1 || pid > INT32_MAX)
		return pi_cli_usage_error("record", "'%s' is not a process id", text);
	for (size_t i = 0; i < pids->count; i++)
		if (pids->items[i] == pid)
			return PI_EXIT_OK;
	return pi_vector_push(pids, (pid_t)pid) ? PI_EXIT_OK : PI_EXIT_FAILURE;
}

/* Blanks separate too, as in what pidof and pgrep print. */
static int add_each(struct request *request, const char *list,
		    int (*add)(struct request *, const char *))
{
	static const char separators[] = ", \t\r\n";
	PI_CLEANUP(free) char *copy = strdup(list);
	int status = copy ? PI_EXIT_OK : PI_EXIT_FAILURE;

	if (!list[strspn(list, separators)])
		return add(request, "");
	for (char *rest = copy; rest && status == PI_EXIT_OK;) {
		const char *item = strsep(&rest, separators);
		status = item[0] ? add(request, item) : status;
	}
	return status;
}

static int set_duration(struct pi_plan *plan, const char *text)
{
	struct pi_err err;

	if (pi_parse_duration(text, &plan->duration_ns, &err) < 0)
		return pi_cli_usage_error("record", "bad duration: %s", err.msg);
	if (plan->duration_ns == 0 || plan->duration_ns > INT64_MAX)
		return pi_cli_usage_error("record", "the duration '%s' is out of range", text);
	return PI_EXIT_OK;
}

static int set_engine(struct pi_plan *plan, const char *name)
{
	for (plan->engine = 0; plan->engine < PI_ENGINES; plan->engine++)
		if (strcasecmp(name, pi_engine_names[plan->engine]) == 0)
			return PI_EXIT_OK;
	return pi_cli_usage_error("record",
				  "unknown engine '%s'; there are perf, timer and outside", name);
}

static int set_methods(struct pi_plan *plan, const char *list)
{
	pi_selection selection = { 0 };
	struct pi_err err;
	int rc = strpbrk(list, ",\"")
			 ? pi_fail(&err, EINVAL,
				   "join entries with + or -, not with commas or quotes")
		 : plan->methods ? pi_fail(&err, EINVAL, "give one list; join entries with + or -")
				 : pi_selection_add(&selection, list, &err);

	pi_selection_clear(&selection);
	plan->methods = list;
	return rc < 0 ? pi_cli_usage_error("record", "--methods: %s", err.msg) : PI_EXIT_OK;
}

static int set_adaptive(struct pi_plan *plan, const char *file)
{
	static char path[PATH_MAX];
	struct pi_err err;
	int rc = file && !realpath(file, path) ? pi_fail(&err, errno, "cannot read %s: %m", file)
					       : 0;

	plan->adaptive = file ? path : "";
	if (rc == 0 && strpbrk(plan->adaptive, ",\""))
		rc = pi_fail(&err, EINVAL, "a JVM's options cannot hold the comma or quote in %s",
			     path);
	if (rc == 0)
		rc = pi_probe_manager_check(plan->adaptive, &err);
	return rc < 0 ? pi_cli_usage_error("record", "--adaptive: %s", err.msg) : PI_EXIT_OK;
}

static int set_jit_code(struct pi_plan *plan, const char *name)
{
	static const char *const names[] = {
		[PI_CODE_HOT] = "hot", [PI_CODE_ALL] = "all", [PI_CODE_NONE] = "none"
	};

	for (plan->jit_code = 0; plan->jit_code < PI_COUNT(names); plan->jit_code++)
		if (strcasecmp(name, names[plan->jit_code]) == 0)
			return PI_EXIT_OK;
	return pi_cli_usage_error("record", "--jit-code: '%s' is not hot, all or none", name);
}

/* Real-time signals are left out: they queue, and the kernel sends a fatal SIGIO when too many
 * do. */
static int set_signal(struct pi_plan *plan, const char *text)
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
			return PI_EXIT_OK;
	}
	return pi_cli_usage_error("record",
				  "cannot sample by signal '%s'; choose URG, WINCH, PROF, VTALRM, "
				  "STKFLT, PWR, USR1 or USR2",
				  text);
}

static int complete_jvm_events(struct request *request)
{
	struct pi_plan *plan = &request->session.plan;

	for (size_t i = 0; i < plan->count; i++) {
		const struct pi_planned_event *planned = &plan->events[i];
		const struct pi_event_source *companion = planned->source->companion;
		if (!companion)
			continue;
		if (request->all)
			return pi_cli_usage_error("record", "%s needs a command or -p, not -a",
						  planned->name);
		if (plan->engine == PI_ENGINE_OUTSIDE)
			return pi_cli_usage_error("record", "the outside engine cannot sample %s",
						  planned->name);
		if (planned->source->unit == PI_UNIT_BYTES &&
		    (planned->interval < FEWEST_BYTES || planned->interval > MOST_BYTES))
			return pi_cli_usage_error("record",
						  "the interval of %s is not between 1k and 1G",
						  planned->name);
		if (plan->count == PI_MAX_PLANNED)
			return pi_cli_usage_error("record", "at most %d events fit in a recording",
						  PI_MAX_PLANNED);
		plan->events[plan->count++] =
			(struct pi_planned_event){ companion, companion->name,
						   .interval = planned->interval };
	}
	return PI_EXIT_OK;
}

static int complete_plan(struct request *request)
{
	struct pi_plan *plan = &request->session.plan;

	plan->rotates = pi_limit_is_set(request->session.rotation.file);
	if (request->all && plan->commands != PI_COMMANDS_FULL)
		plan->commands = PI_COMMANDS_PROGRAM;

	int status = pi_check_rotation(&request->session.rotation, plan, request->traces)
			     ?: pi_itrace_check_options(&request->itrace, &request->session,
							request->traces,
							pi_intervals_given(&request->intervals) ||
								request->chose_signal);
	if (status != PI_EXIT_OK || request->traces)
		return status;
	if (plan->count == 0)
		add_event(request, PI_CPU_TIME->name);
	status = pi_intervals_apply(&request->intervals, plan);
	if (status != PI_EXIT_OK || (status = complete_jvm_events(request)) != PI_EXIT_OK)
		return status;
	for (size_t i = 0; i < plan->count; i++) {
		const struct pi_planned_event *planned = &plan->events[i];
		if (plan->engine == PI_ENGINE_TIMER && !planned->event &&
		    planned->source->needs & PI_NEEDS_PERF_EVENT)
			return pi_cli_usage_error("record", "the timer engine cannot record %s",
						  planned->name);
		if (!planned->event || planned->event == PI_CPU_TIME)
			continue;
		if (plan->engine == PI_ENGINE_TIMER)
			return pi_cli_usage_error(
				"record", "the timer engine cannot sample %s, only cpu and wall",
				planned->name);
		if (pi_event_is_hardware(planned->event) &&
		    planned->interval < SMALLEST_HARDWARE_COUNT)
			return pi_cli_usage_error("record", "the interval of %s must be %d or more",
						  planned->name, SMALLEST_HARDWARE_COUNT);
	}
	bool has_calls = pi_plan_find(plan, &pi_calls_source) >= 0;
	if (!has_calls && (plan->methods || plan->counts_only))
		return pi_cli_usage_error("record", "--methods and --counts-only need -e calls");
	if (plan->adaptive && (!has_calls || plan->counts_only))
		return pi_cli_usage_error("record",
					  "--adaptive needs -e calls, without --counts-only");
	if (has_calls && request->all)
		return pi_cli_usage_error("record", "calls needs a command or -p, not -a");
	if (plan->itt_sync && pi_plan_find(plan, &pi_itt_source) < 0)
		return pi_cli_usage_error("record", "--itt-sync needs -e itt");
	if (request->chose_signal && (plan->engine == PI_ENGINE_OUTSIDE || request->all))
		return pi_cli_usage_error("record", "the outside engine uses no signal");
	return PI_EXIT_OK;
}

static int check_targets(const struct request *request)
{
	const struct pi_session_options *session = &request->session;
	int kinds = (session->command != NULL) + (session->targets.pids.count > 0) + request->all;
	enum pi_engine engine = session->plan.engine;

	if (kinds == 0)
		return pi_cli_usage_error("record",
					  "name a command to run, as in: record -- java -jar "
					  "app.jar; or use -p PID or -a");
	if (kinds > 1)
		return pi_cli_usage_error("record",
					  "give only one of a command, -p, and -a or --cgroup");
	if (!session->command &&
	    (engine == PI_ENGINE_PERF || (engine == PI_ENGINE_TIMER && request->all)))
		return pi_cli_usage_error("record", "the %s engine cannot be used with %s",
					  pi_engine_names[engine], request->all ? "-a" : "-p");
	return PI_EXIT_OK;
}

static int record(const struct request *request)
{
	const struct pi_session_options *options = &request->session;
	struct pi_session_result result;
	struct pi_err err;

	if ((request->traces ? pi_itrace_session_run(options, &request->itrace, &result, &err)
			     : pi_session_run(options, &result, &err)) == 0)
		return options->command	 ? pi_cli_exit_like(result.wait_status)
		       : result.complete ? PI_EXIT_OK
					 : PI_EXIT_FAILURE;
	pi_cli_message("%s", err.msg);
	if (result.exec_error)
		return pi_cli_exec_status(result.exec_error);
	return PI_EXIT_FAILURE;
}

static int take_option(struct request *request, int option, char **argv)
{
	struct pi_plan *plan = &request->session.plan;

	switch (option) {
	case 'o':
		if (strcmp(optarg, "-") == 0 || strcmp(optarg, "--") == 0)
			return pi_cli_usage_error("record", "-o needs a file's name, not '%s'",
						  optarg);
		request->session.path = optarg;
		return PI_EXIT_OK;
	case 'e':
		return add_each(request, optarg, add_event);
	case 'p':
		return add_each(request, optarg, add_pid);
	case 'a':
	case OPTION_CGROUP:
		request->all = true;
		request->session.targets.cgroup = optarg ?: request->session.targets.cgroup;
		return PI_EXIT_OK;
	case 'i':
		return pi_intervals_add(&request->intervals, optarg);
	case 'd':
		return set_duration(plan, optarg);
	case OPTION_ROTATE:
		return pi_parse_limit(&request->session.rotation.file, "--rotate", optarg);
	case OPTION_KEEP:
		return pi_parse_limit(&request->session.rotation.keep, "--keep", optarg);
	case OPTION_METHODS:
		return set_methods(plan, optarg);
	case OPTION_ADAPTIVE:
		return set_adaptive(plan, optarg);
	case OPTION_COUNTS_ONLY:
		plan->counts_only = true;
		return PI_EXIT_OK;
	case OPTION_ENGINE:
		return pi_itrace_set_engine(&request->itrace, optarg) ? PI_EXIT_OK
								      : set_engine(plan, optarg);
	case OPTION_FROM:
		return pi_itrace_set_window(&request->itrace, optarg);
	case OPTION_FULL_COMMANDS:
		plan->commands = PI_COMMANDS_FULL;
		return PI_EXIT_OK;
	case OPTION_LIMIT:
		return pi_itrace_set_limit(&request->itrace, optarg);
	case OPTION_ITT_SYNC:
		plan->itt_sync = true;
		return PI_EXIT_OK;
	case OPTION_JIT_CODE:
		return set_jit_code(plan, optarg);
	case OPTION_SIGNAL:
		request->chose_signal = true;
		return set_signal(plan, optarg);
	default:
		return pi_cli_bad_option("record", option, argv);
	}
}

int pi_cmd_record(int argc, char **argv)
{
	static const struct option options[] = {
		{ "output", required_argument, NULL, 'o' },
		{ "event", required_argument, NULL, 'e' },
		{ "interval", required_argument, NULL, 'i' },
		{ "duration", required_argument, NULL, 'd' },
		{ "rotate", required_argument, NULL, OPTION_ROTATE },
		{ "keep", required_argument, NULL, OPTION_KEEP },
		{ "pid", required_argument, NULL, 'p' },
		{ "all", no_argument, NULL, 'a' },
		{ "cgroup", required_argument, NULL, OPTION_CGROUP },
		{ "methods", required_argument, NULL, OPTION_METHODS },
		{ "adaptive", optional_argument, NULL, OPTION_ADAPTIVE },
		{ "counts-only", no_argument, NULL, OPTION_COUNTS_ONLY },
		{ "engine", required_argument, NULL, OPTION_ENGINE },
		{ "from", required_argument, NULL, OPTION_FROM },
		{ "full-commands", no_argument, NULL, OPTION_FULL_COMMANDS },
		{ "limit", required_argument, NULL, OPTION_LIMIT },
		{ "itt-sync", no_argument, NULL, OPTION_ITT_SYNC },
		{ "jit-code", required_argument, NULL, OPTION_JIT_CODE },
		{ "signal", required_argument, NULL, OPTION_SIGNAL },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	struct request request = { .session = {
					   .path = PI_DEFAULT_FILE,
					   .rotation.on_message = pi_record_tell_message,
					   .on_attached = pi_record_tell_attached,
					   .on_complete = pi_record_tell_complete,
					   .on_failure = pi_record_tell_failure,
					   .on_kept = pi_record_tell_kept,
					   .on_killed = pi_record_tell_killed,
				   } };

	int status = PI_EXIT_OK, option = 0;

	while (status == PI_EXIT_OK && option != 'h' &&
	       (option = getopt_long(argc, argv, "+:o:e:i:d:p:ah", options, NULL)) != -1)
		status = option == 'h' ? PI_EXIT_OK : take_option(&request, option, argv);
	request.session.command = optind < argc ? argv + optind : NULL;
	if (option == 'h')
		fputs(help, stdout);
	else if (status == PI_EXIT_OK && (status = check_targets(&request)) == PI_EXIT_OK &&
		 (status = complete_plan(&request)) == PI_EXIT_OK)
		status = record(&request);
	free(request.session.targets.pids.items);
	return status;
}
