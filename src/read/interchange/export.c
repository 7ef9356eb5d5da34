#include "read/interchange/export.h"

#include <strings.h>

#include "read/html/html.h"
#include "read/views/itrace/reports.h"

static int write_collapsed(FILE *out, struct pi_scan *scan, struct pi_err *err)
{
	struct pi_tree tree = { 0 };
	int rc = pi_tree_build(&tree, scan, err);

	if (rc == 0)
		rc = pi_write_collapsed(out, scan, &tree, err);
	pi_tree_clear(&tree);
	return rc;
}

/* clang-format off */
const struct pi_format pi_formats[] = {
	{ "html", pi_write_html,
	  PI_FORMAT_MODULES | PI_FORMAT_TIMELINE | PI_FORMAT_REREADS | PI_FORMAT_SUMS | PI_FORMAT_PAGE,
	  { ".html", ".htm" }, "a report that needs no other file" },
	{ "collapsed", write_collapsed, PI_FORMAT_SUMS | PI_FORMAT_WHOLE_STACKS,
	  { ".collapsed", ".folded", ".txt" }, "a line for each stack: root;...;leaf value" },
	{ "pprof", pi_write_pprof,
	  PI_FORMAT_BINARY | PI_FORMAT_MODULES | PI_FORMAT_SUMS | PI_FORMAT_WHOLE_STACKS,
	  { ".pb.gz", ".pprof" }, "for go tool pprof" },
	{ "jfr", pi_write_jfr,
	  PI_FORMAT_BINARY | PI_FORMAT_MODULES | PI_FORMAT_TIMELINE | PI_FORMAT_NO_METRIC |
	  PI_FORMAT_REREADS | PI_FORMAT_WHOLE_STACKS,
	  { ".jfr" }, "all events, for Mission Control and jfr" },
	{ "otlp", pi_write_otlp,
	  PI_FORMAT_BINARY | PI_FORMAT_MODULES | PI_FORMAT_NO_METRIC | PI_FORMAT_REREADS |
	  PI_FORMAT_WHOLE_STACKS,
	  { ".otlp" }, "all events, as OpenTelemetry's profiles" },
	{ "speedscope", pi_write_speedscope,
	  PI_FORMAT_MODULES | PI_FORMAT_SUMS | PI_FORMAT_WHOLE_STACKS,
	  { ".speedscope.json", ".speedscope" }, "each thread's stacks in order of time" },
	{ "perfetto", pi_write_perfetto,
	  PI_FORMAT_BINARY | PI_FORMAT_MODULES | PI_FORMAT_TIMELINE | PI_FORMAT_NO_METRIC |
	  PI_FORMAT_REREADS | PI_FORMAT_WHOLE_STACKS,
	  { ".pftrace", ".perfetto-trace", ".perfetto" }, "a trace with tasks, states and samples" },
	{ "callgrind", pi_write_callgrind, 0,
	  { ".callgrind" }, "an instruction trace's counts, for KCachegrind" },
	{ "chrome", pi_write_chrome, PI_FORMAT_TIMELINE | PI_FORMAT_NO_METRIC | PI_FORMAT_NO_SAMPLES,
	  { ".trace.json", ".json" }, "Trace Event JSON: tasks, flows, counters, hooks" },
	{ 0 },
};
/* clang-format on */

const struct pi_format *pi_format_named(const char *name)
{
	for (const struct pi_format *format = pi_formats; format->name; format++)
		if (strcasecmp(name, format->name) == 0)
			return format;
	return NULL;
}

/* The longest extension that fits decides. */
const struct pi_format *pi_format_of_path(const char *path)
{
	for (const char *dot = path; (dot = strchr(dot, '.')); dot++)
		for (const struct pi_format *format = pi_formats; format->name; format++)
			for (size_t i = 0; i < PI_COUNT(format->extensions); i++)
				if (format->extensions[i] &&
				    strcasecmp(dot, format->extensions[i]) == 0)
					return format;
	return NULL;
}

void pi_format_prepare(const struct pi_format *format, struct pi_query *query)
{
	query->detail.modules = format->traits & PI_FORMAT_MODULES;
	query->stacks_optional = format->traits & PI_FORMAT_TIMELINE;
	query->rereads = format->traits & PI_FORMAT_REREADS;
}

int pi_export_survey(struct pi_scan *scan, struct pi_err *err)
{
	struct pi_path path;
	int rc;

	while ((rc = pi_scan_next(scan, &path, err)) > 0)
		continue;
	scan->observer = (struct pi_observer){ 0 };
	return rc;
}

int pi_export_each_event(const struct pi_scan *scan,
			 int (*visit)(void *context, struct pi_scan *scan, struct pi_err *err),
			 void *context, struct pi_err *err)
{
	struct pi_query query = scan->query;
	bool wants_all = !query.event && !query.states;
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < scan->summary.event_count; i++) {
		const struct pi_event_summary *event = &scan->summary.events[i];

		if (!pi_has_stacks(event) || event->counts.samples == 0 ||
		    (event != scan->event && (!wants_all || pi_is_exact(event))))
			continue;
		query.event = event->event.name;

		PI_CLEANUP(pi_scan_free) struct pi_scan *again = pi_scan_again(scan, &query);
		rc = again ? visit(context, again, err) : pi_fail(err, ENOMEM, "out of memory");
	}
	return rc;
}
