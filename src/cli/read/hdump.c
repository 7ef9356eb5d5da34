/* `pinspect hdump`. */
#include <fcntl.h>

#include "cli/cli.h"
#include "read/heap/print.h"

static struct {
	struct pi_heap_query query;
	uint64_t findings, rows;
	enum pi_heap_order order;
	bool as_json, has_limit;
} hdump = { .findings = 3, .rows = 20 };

static void take_class(char *name)
{
	for (char *slash = name; (slash = strchr(slash, '/'));)
		*slash = '.';
}

static void take_object(char *text)
{
	char *end;

	hdump.query.id = strtoull(text, &end, 16);
	if (!hdump.query.id || *end)
		pi_usage_error("'%s' is no address in hexadecimal", text);
}

/* Takes the N off FILE#N, unless a file has that whole name. Returns 0 without one. */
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

static int show(struct pi_heap_analysis *analysis, struct pi_err *err)
{
	struct pi_heap_limits limits = { hdump.findings, hdump.rows };

	if (analysis->findings.count == 0 && hdump.query.class_name)
		return pi_fail(err, ENOENT,
			       "no instance of '%s' has a strong path from a root; -n 0 without "
			       "--class lists the classes",
			       hdump.query.class_name);
	if (analysis->findings.count == 0 && hdump.query.id)
		return pi_fail(err, ENOENT, "that object has no strong path from a root");
	pi_heap_sort_rows(analysis, hdump.order);
	(hdump.as_json ? pi_heap_write_json : pi_heap_print)(stdout, analysis, limits);
	return 0;
}

static int run(char **dumps)
{
	struct pi_heap_analysis before = { 0 }, after = { 0 };
	bool compares = dumps[0] && dumps[1];
	struct pi_err err;

	if (hdump.findings > PI_HEAP_MOST_FINDINGS)
		pi_usage_error("--findings takes a number up to %d", PI_HEAP_MOST_FINDINGS);
	if (!dumps[0] || (compares && dumps[2]))
		pi_usage_error("give one dump, or two to compare");
	if (hdump.query.id && (hdump.query.class_name || compares))
		pi_usage_error("--object goes with one dump, and no --class");
	if (hdump.has_limit ? hdump.rows == 0 : hdump.as_json)
		hdump.rows = SIZE_MAX;

	int rc = compares ? analyse(&before, dumps[0], hdump.query, &err) : 0;
	if (rc == 0)
		rc = analyse(&after, dumps[compares], hdump.query, &err);
	if (rc == 0 && compares && before.time_ms > after.time_ms)
		pi_cli_warn("the first dump is the later one, so growth shows as loss");
	if (rc == 0 && compares)
		rc = pi_heap_compare(&after, &before, &err);
	if (rc == 0)
		rc = show(&after, &err);
	pi_heap_analysis_clear(&before);
	pi_heap_analysis_clear(&after);
	return pi_cli_status(rc, &err);
}

static const char *const order_names[] = { "bytes", "objects", "retained", NULL };

static const struct pi_option table[] = {
	{ "class", 0, "NAME", "find the largest instances of a class, such as java.util.HashMap",
	  .text = &hdump.query.class_name, .take = take_class },
	{ "object", 0, "ID", "find the object at this address", .take = take_object },
	{ "findings", 0, "N", "show so many findings (default: 3; at most 100)",
	  .count = &hdump.findings },
	{ "limit", 'n', "N", "show so many classes (default: 20, with --json all; 0: all)",
	  .given = &hdump.has_limit, .count = &hdump.rows },
	{ "sort", 0, "FIGURE", "order them by bytes (the default), objects or retained",
	  .choice = &hdump.order, order_names },
	{ "json", 0, NULL, "print one JSON object", .given = &hdump.as_json },
	{ 0 },
};

const struct pi_command pi_hdump_command = {
	"hdump",
	"say what fills a Java heap, what holds it, and what has grown",
	.usage = "pinspect hdump [OPTION...] [EARLIER] DUMP",
	.description = "Says what fills a Java heap and what holds it, or what has grown since an "
		       "earlier dump. A dump is an HPROF file, gzipped or not, from JProf or `jcmd "
		       "PID GC.heap_dump FILE`. If a file has several dumps, the last is read; "
		       "FILE#N names another.",
	.examples = "pinspect hdump monday.hprof friday.hprof",
	.options = table,
	.run = run,
};
