#include "cli/measure/swtrace.h"

#include <ctype.h>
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

static struct {
	int size, mode, metrics, count;
	const char *file;
	char **words;	       /* what follows the command */
	bool given[UCHAR_MAX]; /* by the letter of the option */
} request = { .mode = TRACE_MODE_STOP };

static int conclude(int result)
{
	if (result == PERFUTIL_SUCCESS)
		return PI_EXIT_OK;
	if (result == PERFUTIL_ERROR_INVALID_ARGUMENT)
		pi_usage_error("%s", PerfUtilLastError());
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

static int parse_number(const char *what, const char *text)
{
	struct pi_err err;
	uint64_t value;

	if (pi_parse_count(text, &value, &err) < 0)
		pi_usage_error("bad %s: %s", what, err.msg);
	if (value == 0 || value > INT_MAX)
		pi_usage_error("the %s '%s' is out of range", what, text);
	return (int)value;
}

static void take_count(char *text)
{
	request.count = parse_number("count", text);
}

static void take_mode(char *text)
{
	if (!find_code(pi_swtrace_mode_names, text, &request.mode))
		pi_usage_error("unknown mode '%s'; there are stop, wrap and stream", text);
}

static void take_size(char *text)
{
	struct pi_err err;
	uint64_t size = UINT64_MAX;

	if (pi_parse_size(text + (*text == '-'), &size, &err) == -EINVAL)
		pi_usage_error("'%s' is not a size such as 3, 512K or 1G", text);
	request.size = *text != '-' && size >= PI_SWTRACE_LEAST_SIZE && size <= PI_SWTRACE_MOST_SIZE
			       ? (int)size
			       : 0;
	if (request.size == 0 && size != 0)
		pi_cli_message("the size '%s' is not from 4K to 1G, so 3M is used", text);
}

static void take_metric(const char *word)
{
	int metric;

	if (!*word)
		pi_usage_error("--metrics names none");
	if (!find_code(pi_swtrace_metric_names, word, &metric))
		pi_usage_error("unknown metric '%s'; there are cpu-time, page-faults and switches",
			       word);
	request.metrics |= metric;
}

static void take_metrics(char *list)
{
	pi_take_each(list, take_metric);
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
static int change_majors(bool enable)
{
	bool named[PI_MAJORS] = { false }, all = !request.words[0], any = all;
	int result = PERFUTIL_SUCCESS;

	for (char **list = request.words; *list; list++) {
		for (char *rest = *list, *word; (word = strtok_r(rest, SEPARATORS, &rest));) {
			int major;
			if (!parse_major(word, &major))
				pi_usage_error("'%s' is not a major code: those are 2 to 255, "
					       "and the system majors' names",
					       word);
			if (request.metrics && pi_is_system_major(major))
				pi_usage_error("major %s is the system's, and carries no metrics",
					       word);
			any = *(major == ALL_MAJORS ? &all : &named[major]) = true;
		}
	}
	if (!any)
		pi_usage_error("the list of majors is empty");
	for (int major = ALL_MAJORS; major < PI_MAJORS && result == PERFUTIL_SUCCESS; major++)
		if (major == ALL_MAJORS ? all : named[major])
			result = enable ? TraceEnableMetrics(major, request.metrics)
					: TraceDisable(major);
	return conclude(result);
}

static int run_init(void)
{
	return conclude(TraceInitMode(request.size, request.mode, request.file));
}

static int run_enable(void)
{
	return change_majors(true);
}

static int run_disable(void)
{
	return change_majors(false);
}

static int run_setrate(void)
{
	return conclude(SetProfilerRate(parse_number("rate", request.words[0])));
}

static int run_event(void)
{
	if (strcasecmp(request.words[0], "list") != 0)
		return conclude(SetProfilerEvent(request.words[0], request.count));
	if (request.count)
		pi_usage_error("a list has no count");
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

static int run_get(void)
{
	const char *file = request.words[0];
	struct pi_err err;

	if (!file || strcmp(file, "-") != 0)
		return conclude(TraceWriteBufferToFile(file));
	if (isatty(STDOUT_FILENO))
		pi_usage_error("a recording is not for a terminal; name a file, or use a pipe");
	return pi_cli_status(pi_swtrace_save_to(STDOUT_FILENO, &err), &err);
}

static int run_info(void)
{
	return pi_swtrace_show_info(request.given['j']);
}

static const struct command {
	const char *name;
	int (*call)(void);
	int (*run)(void);    /* if there is no call */
	const char *letters; /* of the options that it takes */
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

static void serve(char *text PI_UNUSED)
{
	exit(pi_swtrace_serve(PI_SWTRACE_SERVE));
}

static void serve_itrace(char *text PI_UNUSED)
{
	exit(pi_swtrace_serve(PI_ITRACE_SERVE));
}

static const struct pi_option table[] = {
	{ .value = "init", "make an empty buffer; tracing is off and no major is enabled" },
	{ .value = "enable [MAJOR...]", "trace these major codes, 2 to 255 (default: all)" },
	{ .value = "disable [MAJOR...]", "stop tracing them (default: all)" },
	{ .value = "on, off", "start or stop tracing" },
	{ .value = "suspend, resume", "pause it while it is on" },
	{ .value = "setrate N", "tprof takes N samples a second of CPU time (default: 100)" },
	{ .value = "event NAME|list", "tprof samples by an event instead" },
	{ .value = "get [FILE]",
	  "save the trace (default: " PI_SWTRACE_DEFAULT_FILE "; - is standard output)" },
	{ .value = "discard", "empty the buffer" },
	{ .value = "info", "show the state, and which system majors work here" },
	{ .value = "free", "end tracing and free the buffer" },
	{ .help = "Options:" },
	{ "size", 's', "SIZE",
	  "of init: the buffer of each processor, in MB or with K, M or G (default: 3)",
	  .given = &request.given['s'], .take = take_size },
	{ "mode", 't', "MODE",
	  "of init: when the buffer is full, stop (default), wrap, or stream to a file",
	  .given = &request.given['t'], .take = take_mode },
	{ "file", 'f', "FILE", "of init: the stream's file (default: " PI_SWTRACE_DEFAULT_FILE ")",
	  .given = &request.given['f'], .text = &request.file },
	{ "metrics", 'm', "LIST",
	  "of enable: each hook also carries its thread's cpu-time, page-faults, switches",
	  .given = &request.given['m'], .take = take_metrics },
	{ "count", 'c', "N", "of event: events between samples", .given = &request.given['c'],
	  .take = take_count },
	{ "json", 0, NULL, "of info: print JSON", .given = &request.given['j'] },
	{ &PI_SWTRACE_SERVE[2], 0, NULL, NULL, .take = serve },
	{ &PI_ITRACE_SERVE[2], 0, NULL, NULL, .take = serve_itrace },
	{ .help = "The system majors have names: exception (3), interrupt (4), syscall (5), tprof "
		  "(16), dispatch (18) and module-map (25). They trace all the processes that you "
		  "may observe, or the cgroup in $PINSPECT_SCOPE." },
	{ 0 },
};

static int run(char **words)
{
	static char own_path[PATH_MAX];
	const struct command *command = commands;
	int count = 0;

	if (!*words)
		pi_usage_error("name a command, such as init or info");
	while (strcasecmp(*words, command->name) != 0)
		if (++command == commands + PI_COUNT(commands))
			pi_usage_error("unknown command '%s'", *words);
	for (const struct pi_option *row = table; row->name || row->help; row++)
		if (row->given && *row->given &&
		    !strchr(command->letters ?: "", (int)(row->given - request.given)))
			pi_usage_error("%s takes no --%s", command->name, row->name);
	for (request.words = words + 1; request.words[count]; count++)
		if (count == command->most_words)
			pi_usage_error("%s does not take '%s'", command->name,
				       request.words[count]);
	if (count < command->least_words)
		pi_usage_error("%s needs a value", command->name);
	pi_swtrace_program = realpath("/proc/self/exe", own_path);
	return command->call ? conclude(command->call()) : command->run();
}

const struct pi_command pi_swtrace_command = {
	"swtrace",
	"control the trace facility that programs write hooks to",
	.usage = "pinspect swtrace COMMAND [OPTION...]",
	.description = "Controls the trace facility that your programs write hooks to.",
	.examples = "pinspect swtrace init && pinspect swtrace enable tprof 200 && pinspect "
		    "swtrace on\n"
		    "./server --self-test\n"
		    "pinspect swtrace off && pinspect swtrace get && pinspect swtrace free\n"
		    "pinspect report -e hooks " PI_SWTRACE_DEFAULT_FILE,
	.options = table,
	.run = run,
};
