/* `pinspect hdump`. */
#include <fcntl.h>
#include <getopt.h>

#include "base/quantity.h"
#include "cli/cli.h"
#include "cli/read/input.h"
#include "read/heap/print.h"

static const char help[] =
	"Usage: pinspect hdump [OPTION...] [EARLIER] DUMP\n\n"
	"Says what fills a Java heap and what holds it, or what has grown since an earlier dump.\n"
	"A dump is an HPROF file, gzipped or not, from JProf or `jcmd PID GC.heap_dump FILE`.\n"
	"Of a file with several dumps it is the last, or with FILE#N that of this number.\n\n"
	"      --class NAME    find the largest instances of a class, such as java.util.HashMap\n"
	"      --object ID     find the object at this address\n"
	"      --findings N    show so many findings (default: 3; at most 100)\n"
	"  -n, --limit N       show so many classes (default: 20, with --json all; 0: all)\n"
	"      --sort FIGURE   order them by bytes (the default), objects or retained\n"
	"      --json          print one JSON object\n"
	"\nExample:\n"
	"  pinspect hdump monday.hprof friday.hprof\n";

struct hdump {
	struct pi_heap_query query;
	uint64_t findings, rows;
	enum pi_heap_order order;
	bool as_json, has_limit;
};

static int parse_order(const char *text, enum pi_heap_order *order, struct pi_err *err)
{
	static const char *const names[] = { "bytes", "objects", "retained" };

	for (*order = 0; *order < PI_COUNT(names); ++*order)
		if (strcasecmp(text, names[*order]) == 0)
			return 0;
	return pi_fail(err, EINVAL, "--sort takes bytes, objects or retained, not '%s'", text);
}

static int take_option(struct hdump *hdump, int option, struct pi_err *err)
{
	char *end;

	switch (option) {
	case 'c':
		for (end = optarg; (end = strchr(end, '/'));)
			*end = '.';
		hdump->query.class_name = optarg;
		return 0;
	case 'o':
		hdump->query.id = strtoull(optarg, &end, 16);
		return hdump->query.id && !*end
			       ? 0
			       : pi_fail(err, EINVAL, "'%s' is no address in hexadecimal", optarg);
	case 'f':
		if (pi_parse_count(optarg, &hdump->findings, err) < 0 ||
		    hdump->findings > PI_HEAP_MOST_FINDINGS)
			return pi_fail(err, EINVAL, "--findings takes a number up to %d, not '%s'",
				       PI_HEAP_MOST_FINDINGS, optarg);
		return 0;
	case 'n':
		hdump->has_limit = true;
		return pi_parse_count(optarg, &hdump->rows, err);
	case 's':
		return parse_order(optarg, &hdump->order, err);
	default:
		hdump->as_json = true;
		return 0;
	}
}

static int parse(struct hdump *hdump, int argc, char **argv)
{
	static const struct option options[] = {
		{ "class", required_argument, NULL, 'c' },
		{ "object", required_argument, NULL, 'o' },
		{ "findings", required_argument, NULL, 'f' },
		{ "limit", required_argument, NULL, 'n' },
		{ "sort", required_argument, NULL, 's' },
		{ "json", no_argument, NULL, 'j' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	struct pi_err err;

	for (int option; (option = getopt_long(argc, argv, ":n:h", options, NULL)) != -1;) {
		if (option == 'h') {
			fputs(help, stdout);
			return PI_EXIT_OK;
		}
		if (option == '?' || option == ':')
			return pi_cli_bad_option("hdump", option, argv);
		if (take_option(hdump, option, &err) < 0)
			return pi_cli_usage_error("hdump", "%s", err.msg);
	}
	if (argc - optind != 1 && argc - optind != 2)
		return pi_cli_usage_error("hdump", "give one dump, or two to compare");
	if (hdump->query.id && (hdump->query.class_name || argc - optind == 2))
		return pi_cli_usage_error("hdump", "--object goes with one dump, and no --class");
	if (hdump->has_limit ? hdump->rows == 0 : hdump->as_json)
		hdump->rows = SIZE_MAX;
	return PI_PROCEED;
}

/* Takes the N off FILE#N, unless a file has that whole name. Gives 0 without one. */
static uint32_t take_number(char *path)
{
	char *mark = strrchr(path, '#'), *end;
	unsigned long number = mark ? strtoul(mark + 1, &end, 10) : 0;

	if (number == 0 || number > UINT32_MAX || *end || access(path, F_OK) == 0)
		return 0;
	*mark = '\0';
	return (uint32_t)number;
}

static int analyse_last(struct pi_heap_analysis *analysis, const char *path, int fd,
			struct pi_heap_query query, struct pi_err *err)
{
	int rc = pi_hprof_locate(fd, 0, &query.place, err);

	if (rc < 0)
		return pi_wrap(err, rc, "after its first dump, which is %s#1", path);
	pi_cli_message("%s holds %u dumps, and this is the last; %s#1 is the first", path,
		       query.place.number, path);
	pi_heap_analysis_clear(analysis);
	*analysis = (struct pi_heap_analysis){ 0 };
	return pi_heap_analyse(analysis, fd, &query, err);
}

static int analyse(struct pi_heap_analysis *analysis, char *path, struct pi_heap_query query,
		   struct pi_err *err)
{
	uint32_t number = take_number(path);
	/* Without O_NONBLOCK, a named pipe would keep us waiting only to be refused. */
	PI_CLEANUP(pi_close)
	int fd = strcmp(path, "-") ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
				   : dup(STDIN_FILENO);
	int rc = fd < 0 ? pi_fail(err, errno, "%m") : 0;

	if (rc == 0 && number > 0)
		rc = pi_hprof_locate(fd, number, &query.place, err);
	if (rc == 0)
		rc = pi_heap_analyse(analysis, fd, &query, err);
	if (rc == PI_HPROF_SEVERAL)
		rc = analyse_last(analysis, path, fd, query, err);
	return rc < 0 ? pi_wrap(err, rc, "%s", path) : 0;
}

static int show(const struct hdump *hdump, struct pi_heap_analysis *analysis, struct pi_err *err)
{
	struct pi_heap_limits limits = { hdump->findings, hdump->rows };

	if (analysis->findings.count == 0 && hdump->query.class_name)
		return pi_fail(err, ENOENT,
			       "no instance of '%s' has a strong path from a root; -n 0 without "
			       "--class lists the classes",
			       hdump->query.class_name);
	if (analysis->findings.count == 0 && hdump->query.id)
		return pi_fail(err, ENOENT, "that object has no strong path from a root");
	pi_heap_sort_rows(analysis, hdump->order);
	(hdump->as_json ? pi_heap_write_json : pi_heap_print)(stdout, analysis, limits);
	return 0;
}

int pi_cmd_hdump(int argc, char **argv)
{
	struct hdump hdump = { .findings = 3, .rows = 20 };
	struct pi_heap_analysis before = { 0 }, after = { 0 };
	struct pi_err err;
	int status = parse(&hdump, argc, argv);

	if (status != PI_PROCEED)
		return status;

	bool compares = argc - optind == 2;
	int rc = compares ? analyse(&before, argv[optind], hdump.query, &err) : 0;
	if (rc == 0)
		rc = analyse(&after, argv[argc - 1], hdump.query, &err);
	if (rc == 0 && compares && before.time_ms > after.time_ms)
		pi_cli_message("warning: the first dump is the later one, so growth shows as loss");
	if (rc == 0 && compares)
		rc = pi_heap_compare(&after, &before, &err);
	if (rc == 0)
		rc = show(&hdump, &after, &err);
	if (rc < 0)
		pi_cli_message("%s", err.msg);
	pi_heap_analysis_clear(&before);
	pi_heap_analysis_clear(&after);
	return rc < 0 ? PI_EXIT_FAILURE : PI_EXIT_OK;
}
