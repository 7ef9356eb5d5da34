#include "cli/measure/swtrace.h"

#include <ctype.h>
#include <getopt.h>
#include <limits.h>
#include <perfutil.h>
#include <stdio.h>
#include <string.h>

#include "base/quantity.h"
#include "cli/cli.h"
#include "measure/swtrace/control.h"
#include "measure/swtrace/save.h"
#include "protocol/itrace/state.h"
#include "protocol/swtrace/recorder_process.h"
#include "sys/perf/event.h"

#define SEPARATORS ", \t\r\n"

#define usage_error(...) pi_cli_usage_error("swtrace", __VA_ARGS__)

static const char help[] =
	"Usage: pinspect swtrace COMMAND [OPTION...]\n\n"
	"Controls the trace facility that your programs write hooks to.\n\n"
	"  init                 make an empty buffer; tracing is off and no major is enabled\n"
	"    -s, --size SIZE    for each processor, in MB or with K, M or G (default: 3)\n"
	"    -t, --mode MODE    when it is full: stop (default), wrap, or stream to a file\n"
	"    -f, --file FILE    the stream's file (default: " PI_SWTRACE_DEFAULT_FILE ")\n"
	"  enable [MAJOR...]    trace these major codes, 2 to 255 (default: all)\n"
	"    -m, --metrics LIST each hook also carries its thread's cpu-time, page-faults, "
	"switches\n"
	"  disable [MAJOR...]   stop tracing them (default: all)\n"
	"  on, off              start or stop tracing\n"
	"  suspend, resume      pause it while it is on\n"
	"  setrate N            tprof takes N samples a second of CPU time (default: 100)\n"
	"  event NAME|list      tprof samples by an event instead\n"
	"    -c, --count N      events between samples\n"
	"  get [FILE]           save the trace (default: " PI_SWTRACE_DEFAULT_FILE
	"; - is standard output)\n"
	"  discard              empty the buffer\n"
	"  info [--json]        show the state, and which system majors work here\n"
	"  free                 end tracing and free the buffer\n\n"
	"The system majors have names: exception (3), interrupt (4), syscall (5), tprof (16),\n"
	"dispatch (18) and module-map (25). They trace all the processes that you may observe,\n"
	"or the cgroup in $PINSPECT_SCOPE.\n\n"
	"Example:\n"
	"  pinspect swtrace init && pinspect swtrace enable tprof 200 && pinspect swtrace on\n"
	"  ./server --self-test\n"
	"  pinspect swtrace off && pinspect swtrace get && pinspect swtrace free\n"
	"  pinspect report -e hooks " PI_SWTRACE_DEFAULT_FILE "\n";

const struct pi_named_code pi_swtrace_major_names[] = {
	{ "exception", MAJOR_EXCEPTION },
	{ "interrupt", MAJOR_INTERRUPT },
	{ "syscall", MAJOR_SYSCALL },
	{ "tprof", MAJOR_TPROF },
	{ "dispatch", MAJOR_DISPATCH },
	{ "module-map", MAJOR_MODULE_MAP },
	{ 0 },
};

const struct pi_named_code pi_swtrace_metric_names[] = {
	{ "cpu-time", TRACE_METRIC_CPU_TIME },
	{ "page-faults", TRACE_METRIC_PAGE_FAULTS },
	{ "switches", TRACE_METRIC_SWITCHES },
	{ 0 },
};

/* The last two are Performance Inspector's names. */
const struct pi_named_code pi_swtrace_mode_names[] = {
	{ "stop", TRACE_MODE_STOP }, { "wrap", TRACE_MODE_WRAP },   { "stream", TRACE_MODE_STREAM },
	{ "norm", TRACE_MODE_STOP }, { "cont", TRACE_MODE_STREAM }, { 0 },
};

struct request {
	int size, mode, metrics, count;
	const char *file;
	bool as_json;
	char **words; /* what follows the command */
};

static int conclude(int result)
{
	if (result == PERFUTIL_SUCCESS)
		return PI_EXIT_OK;
	if (result == PERFUTIL_ERROR_INVALID_ARGUMENT)
		return usage_error("%s", PerfUtilLastError());
	pi_cli_message("%s%s", PerfUtilLastError(),
		       result == PERFUTIL_ERROR_NOT_INITIALIZED ? "; run `pinspect swtrace init`"
								: "");
	return PI_EXIT_FAILURE;
}

/* Ignores letter case, and takes '_' for '-'. */
static bool find_code(const struct pi_named_code *names, const char *word, int *code)
{
	for (; names->name; names++) {
		size_t i = 0;
		while (word[i] &&
		       (word[i] == '_' ? '-' : tolower((unsigned char)word[i])) == names->name[i])
			i++;
		if (!word[i] && !names->name[i]) {
			*code = names->code;
			return true;
		}
	}
	return false;
}

static int parse_number(const char *what, const char *text, int *number)
{
	struct pi_err err;
	uint64_t value;

	if (pi_parse_count(text, &value, &err) < 0)
		return usage_error("bad %s: %s", what, err.msg);
	if (value == 0 || value > INT_MAX)
		return usage_error("the %s '%s' is out of range", what, text);
	*number = (int)value;
	return PI_EXIT_OK;
}

static int parse_size(const char *text, int *size)
{
	static const struct pi_named_code shifts[] = {
		{ "", 20 },   { "k", 10 }, { "kb", 10 }, { "m", 20 },
		{ "mb", 20 }, { "g", 30 }, { "gb", 30 }, { 0 },
	};
	char *unit;
	double amount = strtod(text, &unit);
	int shift;

	if (unit == text || !find_code(shifts, unit + strspn(unit, " "), &shift))
		return usage_error("'%s' is not a size such as 3, 512K or 1G", text);
	amount *= 1 << shift;
	*size = amount >= PI_SWTRACE_LEAST_SIZE && amount <= PI_SWTRACE_MOST_SIZE ? (int)amount : 0;
	if (*size == 0 && amount != 0)
		pi_cli_message("the size '%s' is not from 4K to 1G, so 3M is used", text);
	return PI_EXIT_OK;
}

static int parse_metrics(char *list, int *metrics)
{
	for (char *word; (word = strtok_r(list, SEPARATORS, &list));) {
		int metric;
		if (!find_code(pi_swtrace_metric_names, word, &metric))
			return usage_error(
				"unknown metric '%s'; there are cpu-time, page-faults and switches",
				word);
		*metrics |= metric;
	}
	return *metrics ? PI_EXIT_OK : usage_error("--metrics names none");
}

static bool parse_major(const char *word, int *major)
{
	char *end;
	long number = strtol(word, &end, strncasecmp(word, "0x", 2) == 0 ? 16 : 10);

	*major = ALL_MAJORS;
	if (*end || end == word)
		return strcasecmp(word, "all") == 0 ||
		       find_code(pi_swtrace_major_names, word, major);
	*major = (int)PI_MIN(PI_MAX(number, 0), PI_MAJORS);
	return pi_is_major(*major);
}

/* All are checked before any is changed. */
static int change_majors(const struct request *request, bool enable)
{
	bool named[PI_MAJORS] = { false }, all = !request->words[0], any = all;
	int result = PERFUTIL_SUCCESS;

	for (char **list = request->words; *list; list++) {
		for (char *rest = *list, *word; (word = strtok_r(rest, SEPARATORS, &rest));) {
			int major;
			if (!parse_major(word, &major))
				return usage_error("'%s' is not a major code: those are 2 to 255, "
						   "and the system majors' names",
						   word);
			if (request->metrics && pi_is_system_major(major))
				return usage_error(
					"major %s is the system's, and carries no metrics", word);
			any = *(major == ALL_MAJORS ? &all : &named[major]) = true;
		}
	}
	if (!any)
		return usage_error("the list of majors is empty");
	for (int major = ALL_MAJORS; major < PI_MAJORS && result == PERFUTIL_SUCCESS; major++)
		if (major == ALL_MAJORS ? all : named[major])
			result = enable ? TraceEnableMetrics(major, request->metrics)
					: TraceDisable(major);
	return conclude(result);
}

static int run_init(const struct request *request)
{
	return conclude(TraceInitMode(request->size, request->mode, request->file));
}

static int run_enable(const struct request *request)
{
	return change_majors(request, true);
}

static int run_disable(const struct request *request)
{
	return change_majors(request, false);
}

static int run_setrate(const struct request *request)
{
	int rate = 0, status = parse_number("rate", request->words[0], &rate);

	return status == PI_EXIT_OK ? conclude(SetProfilerRate(rate)) : status;
}

static int run_event(const struct request *request)
{
	if (strcasecmp(request->words[0], "list") != 0)
		return conclude(SetProfilerEvent(request->words[0], request->count));
	if (request->count)
		return usage_error("a list has no count");
	for (const struct pi_perf_event *event = PI_CPU_TIME + 1; event->name; event++) {
		struct pi_err err;
		if (pi_perf_probe(event, event->kernel_only, &err) == 0)
			printf("%-24s every %llu by default\n", event->name,
			       (unsigned long long)event->interval);
		else
			printf("%-24s not available: %s\n", event->name, err.msg);
	}
	return PI_EXIT_OK;
}

static int run_get(const struct request *request)
{
	const char *file = request->words[0];
	struct pi_err err;

	if (!file || strcmp(file, "-") != 0)
		return conclude(TraceWriteBufferToFile(file));
	if (isatty(STDOUT_FILENO))
		return usage_error("a recording is not for a terminal; name a file, or use a pipe");
	if (pi_swtrace_save_to(STDOUT_FILENO, &err) == 0)
		return PI_EXIT_OK;
	pi_cli_message("%s", err.msg);
	return PI_EXIT_FAILURE;
}

static int run_info(const struct request *request)
{
	return pi_swtrace_show_info(request->as_json);
}

static const struct command {
	const char *name;
	int (*call)(void);
	int (*run)(const struct request *request); /* if there is no call */
	const char *letters;			   /* of the options that it takes */
	int least_words, most_words;
} commands[] = {
	{ "init", .run = run_init, "stf" },
	{ "free", .call = TraceTerminate },
	{ "on", .call = TraceOn },
	{ "off", .call = TraceOff },
	{ "suspend", .call = TraceSuspend },
	{ "resume", .call = TraceResume },
	{ "discard", .call = TraceDiscard },
	{ "enable", .run = run_enable, "m", 0, INT_MAX },
	{ "disable", .run = run_disable, "", 0, INT_MAX },
	{ "setrate", .run = run_setrate, "", 1, 1 },
	{ "event", .run = run_event, "c", 1, 1 },
	{ "get", .run = run_get, "", 0, 1 },
	{ "info", .run = run_info, "j" },
};

static const struct option options[] = {
	{ "size", required_argument, NULL, 's' },  { "mode", required_argument, NULL, 't' },
	{ "file", required_argument, NULL, 'f' },  { "metrics", required_argument, NULL, 'm' },
	{ "count", required_argument, NULL, 'c' }, { "json", no_argument, NULL, 'j' },
	{ "help", no_argument, NULL, 'h' },	   { 0 },
};

static int take_option(const struct command *command, struct request *request, int letter)
{
	const struct option *option = options;

	while (option->val != letter)
		option++;
	if (!command->letters || !strchr(command->letters, letter))
		return usage_error("%s takes no --%s", command->name, option->name);
	switch (letter) {
	case 's':
		return parse_size(optarg, &request->size);
	case 't':
		return find_code(pi_swtrace_mode_names, optarg, &request->mode)
			       ? PI_EXIT_OK
			       : usage_error("unknown mode '%s'; there are stop, wrap and stream",
					     optarg);
	case 'm':
		return parse_metrics(optarg, &request->metrics);
	case 'c':
		return parse_number("count", optarg, &request->count);
	case 'f':
		request->file = optarg;
		return PI_EXIT_OK;
	default:
		request->as_json = true;
		return PI_EXIT_OK;
	}
}

static int print_help(void)
{
	fputs(help, stdout);
	return PI_EXIT_OK;
}

static int run(const struct command *command, int argc, char **argv)
{
	struct request request = { .mode = TRACE_MODE_STOP };

	for (int letter; (letter = getopt_long(argc, argv, ":s:t:f:m:c:h", options, NULL)) != -1;) {
		if (letter == 'h')
			return print_help();

		int status = letter == '?' || letter == ':'
				     ? pi_cli_bad_option("swtrace", letter, argv)
				     : take_option(command, &request, letter);
		if (status != PI_EXIT_OK)
			return status;
	}
	request.words = argv + optind;
	if (argc - optind < command->least_words)
		return usage_error("%s needs a value", command->name);
	if (argc - optind > command->most_words)
		return usage_error("%s does not take '%s'", command->name,
				   request.words[command->most_words]);
	return command->call ? conclude(command->call()) : command->run(&request);
}

int pi_cmd_swtrace(int argc, char **argv)
{
	static char own_path[PATH_MAX];

	if (argc < 2)
		return usage_error("name a command, such as init or info");
	if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0)
		return print_help();
	if (strcmp(argv[1], PI_SWTRACE_SERVE) == 0 || strcmp(argv[1], PI_ITRACE_SERVE) == 0)
		return pi_swtrace_serve(argv[1]);
	pi_swtrace_command = realpath("/proc/self/exe", own_path);
	for (const struct command *command = commands; command < commands + PI_COUNT(commands);
	     command++)
		if (strcasecmp(argv[1], command->name) == 0)
			return run(command, argc - 1, argv + 1);
	return usage_error("unknown command '%s'", argv[1]);
}
