#include <ctype.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "cli/cli.h"
#include "recorder/session.h"

#define SHORTEST_INTERVAL (100 * PI_US)
#define LONGEST_INTERVAL (3600 * PI_SECOND)
#define LARGEST_COUNT UINT64_C(1000000000000)

/* A counter that interrupts more often than this leaves the program no time to run. */
#define SMALLEST_HARDWARE_COUNT 1000

/* As a shell has them. */
enum {
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127,
	EXIT_SIGNALLED = 128
};

static const char help[] =
	"Usage: pinspect record [OPTION...] -- COMMAND [ARGUMENT...]\n\n"
	"Runs a command and samples it, with all the processes and JVMs that it starts.\n\n"
	"  -o, --output FILE     the recording (default: " PI_DEFAULT_FILE ")\n"
	"  -e, --event EVENT,... cpu (default), page-faults, cycles...; `pinspect doctor` lists "
	"them\n"
	"  -i, --interval TIME   CPU time between samples, from 100us (default: 1ms)\n"
	"  -i, --interval COUNT  events between samples, for the other events\n"
	"  -d, --duration TIME   stop recording after this long; the command runs on\n"
	"      --jit-code WHICH  generated code to keep for annotation: hot (default), all or "
	"none\n"
	"      --engine NAME     auto (default), perf, timer or outside\n"
	"      --signal NAME     the signal that perf and timer sample by (default: URG)\n";

enum {
	OPTION_ENGINE = 256,
	OPTION_JIT_CODE,
	OPTION_SIGNAL
};

struct request {
	struct pi_session_options session;
	uint64_t time_interval, count_interval; /* 0 if not given */
	bool chose_signal;
};

static char *trim(char *text)
{
	char *end = text + strlen(text);

	while (end > text && isspace((unsigned char)end[-1]))
		*--end = '\0';
	return text + strspn(text, " \t");
}

static int add_event(struct pi_plan *plan, const char *name)
{
	const struct pi_perf_event *event = pi_perf_event_named(name);

	if (!event)
		return pi_cli_usage_error("record",
					  "unknown event '%s'; `pinspect doctor` lists them", name);
	for (size_t i = 0; i < plan->count; i++)
		if (plan->events[i].event == event)
			return PI_EXIT_OK;
	if (plan->count == PI_MAX_PLANNED)
		return pi_cli_usage_error("record", "at most %d events fit in a recording",
					  PI_MAX_PLANNED);
	plan->events[plan->count++] = (struct pi_planned_event){ .event = event };
	return PI_EXIT_OK;
}

static int add_events(struct pi_plan *plan, const char *list)
{
	PI_CLEANUP(free) char *copy = strdup(list);
	int status = copy ? PI_EXIT_OK : PI_EXIT_FAILURE;

	for (char *rest = copy; rest && status == PI_EXIT_OK;)
		status = add_event(plan, trim(strsep(&rest, ",")));
	return status;
}

static int set_interval(struct request *request, const char *text)
{
	struct pi_err err, not_a_count;
	uint64_t value;

	/* "1M" is a million events; nobody samples once a minute. */
	if (pi_parse_count(text, &value, &not_a_count) == 0) {
		request->count_interval = value;
		if (value == 0 || value > LARGEST_COUNT)
			return pi_cli_usage_error("record", "the interval '%s' is out of range",
						  text);
		return PI_EXIT_OK;
	}
	if (pi_parse_duration(text, &value, &err) < 0)
		return pi_cli_usage_error("record", "bad interval: %s", err.msg);
	if (value < SHORTEST_INTERVAL || value > LONGEST_INTERVAL)
		return pi_cli_usage_error("record", "the interval '%s' is not between 100us and 1h",
					  text);
	request->time_interval = value;
	return PI_EXIT_OK;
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

/* Not the real-time signals: they queue, and the kernel sends a deadly SIGIO when too many do. */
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

static int complete_plan(struct request *request)
{
	struct pi_plan *plan = &request->session.plan;
	bool has_time = false, has_count = false;

	if (plan->count == 0)
		add_event(plan, PI_CPU_TIME->name);
	for (size_t i = 0; i < plan->count; i++) {
		struct pi_planned_event *planned = &plan->events[i];
		bool is_time = planned->event == PI_CPU_TIME;
		uint64_t given = is_time ? request->time_interval : request->count_interval;
		*(is_time ? &has_time : &has_count) = true;
		planned->interval = given ? given : planned->event->interval;
		if (!is_time && plan->engine == PI_ENGINE_TIMER)
			return pi_cli_usage_error("record",
						  "the timer engine cannot sample %s, only cpu",
						  planned->event->name);
		if (planned->event->type == PERF_TYPE_HARDWARE &&
		    planned->interval < SMALLEST_HARDWARE_COUNT)
			return pi_cli_usage_error("record", "the interval of %s must be %d or more",
						  planned->event->name, SMALLEST_HARDWARE_COUNT);
	}
	if (request->count_interval && !has_count)
		return pi_cli_usage_error("record",
					  "the interval of cpu needs a unit, as in 1ms or 500us");
	if (request->time_interval && !has_time)
		return pi_cli_usage_error("record", "the interval of %s is a count, not a time",
					  plan->events[0].event->name);
	if (request->chose_signal && plan->engine == PI_ENGINE_OUTSIDE)
		return pi_cli_usage_error("record", "the outside engine uses no signal");
	return PI_EXIT_OK;
}

static void tell_complete(const char *path, const struct pi_totals *totals)
{
	pi_cli_message("%" PRIu64 " samples written to %s (%" PRIu64 " lost, %" PRIu64
		       " with a partial stack)",
		       totals->samples, path, totals->lost, totals->partial);
}

static void tell_failure(const char *path, const char *cause)
{
	pi_cli_message("recording to %s stopped: %s; the program is not affected", path, cause);
}

static void tell_killed(const char *path)
{
	pi_cli_message("the recorder died, so recording to %s stopped; the program is not affected",
		       path);
}

/* Ends as the command did, so that a shell or a supervisor sees the same. */
static int exit_like(int wait_status)
{
	if (!WIFSIGNALED(wait_status))
		return WEXITSTATUS(wait_status);

	int number = WTERMSIG(wait_status);
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, number);
	prctl(PR_SET_DUMPABLE, 0, 0, 0, 0); /* our core would replace the command's */
	signal(number, SIG_DFL);
	raise(number);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
	return EXIT_SIGNALLED + number;
}

static int record(const struct pi_session_options *options)
{
	struct pi_session_result result;
	struct pi_err err;

	if (pi_session_run(options, &result, &err) == 0)
		return exit_like(result.wait_status);
	pi_cli_message("%s", err.msg);
	if (result.exec_error)
		return result.exec_error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
	return PI_EXIT_FAILURE;
}

static int take_option(struct request *request, int option, char **argv)
{
	struct pi_plan *plan = &request->session.plan;

	switch (option) {
	case 'o':
		request->session.path = optarg;
		return PI_EXIT_OK;
	case 'e':
		return add_events(plan, optarg);
	case 'i':
		return set_interval(request, optarg);
	case 'd':
		return set_duration(plan, optarg);
	case OPTION_ENGINE:
		return set_engine(plan, optarg);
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
		{ "engine", required_argument, NULL, OPTION_ENGINE },
		{ "jit-code", required_argument, NULL, OPTION_JIT_CODE },
		{ "signal", required_argument, NULL, OPTION_SIGNAL },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	struct request request = { .session = {
					   .plan.signal = SIGURG,
					   .path = PI_DEFAULT_FILE,
					   .on_complete = tell_complete,
					   .on_failure = tell_failure,
					   .on_killed = tell_killed,
				   } };

	for (int option; (option = getopt_long(argc, argv, "+:o:e:i:d:h", options, NULL)) != -1;) {
		if (option == 'h') {
			fputs(help, stdout);
			return PI_EXIT_OK;
		}
		int status = take_option(&request, option, argv);
		if (status != PI_EXIT_OK)
			return status;
	}
	if (optind == argc)
		return pi_cli_usage_error(
			"record", "name a command to run, as in: record -- java -jar app.jar");
	request.session.command = argv + optind;

	int status = complete_plan(&request);
	return status == PI_EXIT_OK ? record(&request.session) : status;
}
