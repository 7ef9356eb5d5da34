#include "read/views/profile/report.h"

#include <strings.h>
#include <unistd.h>

#include "cli/read/pager.h"
#include "cli/read/reading.h"
#include "read/query/lookup.h"
#include "read/views/annotate/annotation.h"
#include "read/views/itrace/reports.h"
#include "read/views/profile/data_report.h"
#include "read/views/profile/event_counts.h"
#include "read/views/profile/lock_table.h"
#include "read/views/profile/tprof.h"
#include "read/views/sched/schedule_table.h"
#include "read/views/summary/overview.h"
#include "read/views/summary/rss_table.h"
#include "read/views/tasks/account.h"
#include "read/views/tasks/task_report.h"

#define DEFAULT_LIMIT 40
#define DEFAULT_GROUP_LIMIT 5
#define DEFAULT_LOCKS 10
#define DEFAULT_MIN_PERCENT 0.5

enum view {
	VIEW_TABLE,
	VIEW_TREE,
	VIEW_TPROF,
	VIEW_ANNOTATE,
	VIEW_ARC,
	VIEW_LISTING,
	VIEWS
};

static struct {
	enum view view;
	enum pi_report_format format;
	const char *callees, *callers, *symbol, *binary;
	enum pi_flat_order order;
	bool has_view, has_tree, has_limit, has_order, has_min_percent, has_depth;
	uint64_t limit, depth;
	double min_percent;
} options;

/* Refuses an option that the view would have to ignore. */
static void check_view(void)
{
	enum {
		TABLE = 1 << VIEW_TABLE,
		TREE = 1 << VIEW_TREE,
		TPROF = 1 << VIEW_TPROF,
		ANNOTATE = 1 << VIEW_ANNOTATE,
		TRACE = 1 << VIEW_ARC | 1 << VIEW_LISTING,
	};
	static const char *const shown[VIEWS] = {
		"the table",	   "a tree",	 "--view tprof",
		"--view annotate", "--view arc", "--view listing"
	};
	const struct pi_query *query = &pi_cli_query;
	const struct {
		bool given;
		unsigned views;
		const char *name, *remedy;
	} rules[] = {
		{ options.has_limit, TABLE | ANNOTATE | TRACE, "--limit", "; try --min-percent" },
		{ options.has_order, TABLE, "--sort", "" },
		{ options.format != PI_REPORT_TEXT, TABLE | TREE, "--format", "" },
		{ query->grouping >= PI_GROUP_POOLS || query->detail.unit, TABLE | TREE,
		  "--group-by", "" },
		{ options.has_min_percent, TREE | TPROF, "--min-percent",
		  "; it needs --tree, --callers or --view tprof" },
		{ options.has_depth, TREE, "--depth", "; it needs --tree or --callers" },
		{ options.binary, ANNOTATE, "--binary", "; it needs --view annotate" },
		{ query->metric != PI_METRIC_SAMPLES, TABLE | TREE, "--metric",
		  ", which counts ticks" },
		{ query->grouping == PI_GROUP_THREADS, TABLE | TREE, "--threads", "" },
		{ query->grouping == PI_GROUP_PROCESSES, TABLE | TREE, "--processes", "" },
		{ query->detail.lines, TABLE | TREE | TPROF, "--lines",
		  ", which shows them anyway" },
		{ query->detail.tiers, TABLE | TREE | TPROF, "--tiers",
		  ", which shows them anyway" },
	};

	for (size_t i = 0; i < PI_COUNT(rules); i++)
		if (rules[i].given && !(rules[i].views >> options.view & 1))
			pi_usage_error("%s is not for %s%s", rules[i].name, shown[options.view],
				       rules[i].remedy);
	if (options.view != VIEW_TABLE && options.view != VIEW_TREE)
		pi_cli_refuse_for_fleet(shown[options.view], "threads or addresses");
}

/* Returns true if there is a profile to print below it. */
static bool print_header(const struct pi_scan *scan)
{
	pi_print_overview(stdout, scan, PI_OVERVIEW_PROFILE);
	if (scan->samples == 0)
		printf("\nNo samples: %s.\n", pi_why_empty(scan));
	return scan->samples > 0;
}

/* What the events without stacks have in place of a profile. */
struct sums {
	struct pi_event_counts counts;
	struct pi_task_report tasks;
	struct pi_rss_table rss;
};

static bool add_to_sums(void *context, const struct pi_record *record)
{
	struct sums *sums = context;

	return pi_event_counts_observe(&sums->counts, record) &&
	       pi_task_report_observe(&sums->tasks, record) &&
	       pi_rss_table_observe(&sums->rss, sums->tasks.scan, record);
}

static int report_tasks(struct pi_task_report *tasks, size_t rows, struct pi_err *err)
{
	if (pi_cli_query.grouping)
		return pi_fail(err, EINVAL,
			       "the table of tasks is by name; try --thread or --process");
	if (!pi_task_report_finish(tasks))
		return pi_fail(err, ENOMEM, "out of memory");
	pi_print_overview(stdout, tasks->scan, PI_OVERVIEW_PROFILE);
	pi_print_tasks(stdout, tasks, rows);
	return 0;
}

static int report_account(const struct pi_scan *scan, struct pi_err *err)
{
	struct pi_task_account account;
	int rc = pi_task_account_build(&account, scan, scan->query.tasks, err);

	if (rc == 0)
		pi_print_task_account(stdout, &account);
	pi_task_account_clear(&account);
	return rc;
}

static int report_flat(struct pi_scan *scan, struct pi_err *err)
{
	struct pi_flat flat = { 0 };
	struct sums sums = { .counts.scan = scan, .tasks.scan = scan };
	struct pi_lock_table locks = { 0 };
	size_t rows = options.has_limit ? options.limit : DEFAULT_LIMIT;

	scan->observer = (struct pi_observer){ add_to_sums, &sums };

	int rc = pi_flat_build(&flat, scan, options.order, err);
	scan->observer = (struct pi_observer){ 0 };
	if (rc == 0 && options.format != PI_REPORT_TEXT) {
		pi_write_flat(stdout, options.format, scan, &flat, options.limit);
	} else if (rc == 0 && pi_is_sched(scan->event)) {
		pi_print_overview(stdout, scan, PI_OVERVIEW_PROFILE);
		pi_print_schedule(stdout, scan, rows);
	} else if (rc == 0 && scan->event && scan->event->event.traits & PI_TRAIT_RSS) {
		pi_print_overview(stdout, scan, PI_OVERVIEW_PROFILE);
		if (sums.rss.processes.count == 0)
			puts("\nNo reading: a process must last 0.2 s, and be one that pinspect "
			     "may trace.");
	} else if (rc == 0 && pi_has_annotations(scan->event)) {
		rc = report_tasks(&sums.tasks, rows, err);
	} else if (rc == 0 && pi_event_counts_type(scan->event)) {
		pi_event_counts_finish(&sums.counts);
		pi_print_overview(stdout, scan, PI_OVERVIEW_PROFILE);
		pi_print_event_counts(stdout, &sums.counts, rows);
	} else if (rc == 0 && print_header(scan)) {
		pi_print_flat(stdout, scan, &flat, options.limit, true);
		rc = pi_lock_table_build(&locks, scan, err);
		pi_print_locks(stdout, &locks, options.has_limit ? options.limit : DEFAULT_LOCKS);
	}
	pi_rss_table_sort(&sums.rss);
	if (rc == 0 && options.format == PI_REPORT_TEXT && scan->event &&
	    scan->event->event.traits & (PI_TRAIT_RSS | PI_TRAIT_NATIVE_BLOCKS))
		pi_print_rss(stdout, scan, &sums.rss);
	pi_rss_table_clear(&sums.rss);
	if (rc == 0 && options.format == PI_REPORT_TEXT && scan->tasks)
		rc = report_account(scan, err);
	pi_lock_table_clear(&locks);
	pi_task_report_clear(&sums.tasks);
	pi_event_counts_clear(&sums.counts);
	pi_flat_clear(&flat);
	return rc;
}

static int print_tree(const struct pi_scan *scan, const struct pi_tree *tree, struct pi_err *err)
{
	struct pi_pruned_tree_rules rules = { .least_percent = options.min_percent,
					      .max_depth =
						      (uint32_t)PI_MIN(options.depth, UINT32_MAX) };
	struct pi_pruned_tree pruned;
	int rc = pi_pruned_tree_build(&pruned, tree, &scan->labels, rules, err);

	if (rc < 0)
		return rc;
	if (options.format != PI_REPORT_TEXT)
		pi_write_pruned_tree(stdout, options.format, scan, tree, &pruned);
	else if (print_header(scan))
		pi_print_pruned_tree(stdout, scan, tree, &pruned, options.callers != NULL);
	free(pruned.branches);
	return 0;
}

static int print_around(const struct pi_scan *scan, const struct pi_tree *tree, struct pi_err *err)
{
	struct pi_tree around = { 0 };
	const char *name;
	int rc = pi_lookup_name(&scan->labels, options.callers ?: options.callees, &name, err);

	if (rc == 0)
		rc = (options.callers ? pi_tree_build_callers : pi_tree_build_callees)(
			&around, tree, &scan->labels, name, err);
	if (rc == 0)
		rc = print_tree(scan, &around, err);
	pi_tree_clear(&around);
	return rc;
}

static int report_tree(struct pi_scan *scan, struct pi_err *err)
{
	struct pi_tree tree = { 0 };
	int rc = pi_tree_build(&tree, scan, err);

	if (rc == 0 && (options.callers || options.callees) && scan->samples > 0)
		rc = print_around(scan, &tree, err);
	else if (rc == 0)
		rc = print_tree(scan, &tree, err);
	pi_tree_clear(&tree);
	return rc;
}

static int report_tprof(struct pi_scan *scan, struct pi_err *err)
{
	struct pi_tprof tprof = { 0 };
	int rc = pi_tprof_build(&tprof, scan, err);

	if (rc == 0 && print_header(scan))
		rc = pi_print_tprof(stdout, scan, &tprof, options.min_percent, err);
	pi_tprof_clear(&tprof);
	return rc;
}

static int report_annotation(struct pi_scan *scan, struct pi_err *err)
{
	struct pi_annotation annotation = { .scan = scan, .binary_path = options.binary };
	int rc = pi_annotation_build(&annotation, options.symbol, err);

	if (rc == 0 && print_header(scan))
		rc = pi_print_annotation(stdout, &annotation, options.limit, err);
	pi_annotation_clear(&annotation);
	return rc;
}

static int report_trace(struct pi_scan *scan, struct pi_err *err)
{
	uint64_t limit = options.has_limit ? options.limit : 0;

	return options.view == VIEW_ARC ? pi_print_arcs(stdout, scan, limit, err)
					: pi_print_instructions(stdout, scan, limit, err);
}

static int report(struct pi_input *input, struct pi_err *err)
{
	static int (*const views[VIEWS])(struct pi_scan *,
					 struct pi_err *) = { report_flat,  report_tree,
							      report_tprof, report_annotation,
							      report_trace, report_trace };

	pi_pager_begin();
	int rc = views[options.view](input->scan, err);
	pi_pager_end();
	return pi_input_finish(input, rc, err);
}

static int run(char **operands)
{
	struct pi_query *query = &pi_cli_query;

	const char *around = options.callers ?: options.callees;

	if (around ? options.has_tree || options.has_view || (options.callers && options.callees)
		   : options.has_tree && options.has_view && options.view != VIEW_TREE)
		pi_usage_error("choose one of --tree, --callers, --callees and --view");
	if (around && !*around)
		pi_usage_error("--%s needs a name", options.callers ? "callers" : "callees");
	if (around || options.has_tree)
		options.view = VIEW_TREE;
	if (options.view == VIEW_ANNOTATE && (!(options.symbol = *operands++) || !*options.symbol))
		pi_usage_error("--view annotate needs the name of a function");
	if (options.symbol && *operands && access(options.symbol, F_OK) == 0 &&
	    access(*operands, F_OK) < 0 && strcmp(*operands, "-") != 0)
		pi_usage_error(
			"--view annotate takes the function's name first, and then the file");
	check_view();
	pi_cli_choose_names(options.view == VIEW_TABLE || options.view == VIEW_TREE);
	query->in_own_unit =
		!pi_cli_has_metric && (options.view == VIEW_TABLE || options.view == VIEW_TREE);
	query->detail.modules = true;
	query->stacks_optional = options.view == VIEW_TABLE && !options.has_order &&
				 options.format == PI_REPORT_TEXT && !query->detail.lines &&
				 !query->detail.tiers && query->metric == PI_METRIC_SAMPLES;
	query->with_cpi = options.view == VIEW_TABLE;
	if (!options.has_limit && options.format == PI_REPORT_TEXT)
		options.limit = query->grouping ? DEFAULT_GROUP_LIMIT : DEFAULT_LIMIT;
	if (!options.has_min_percent && options.view == VIEW_TREE)
		options.min_percent = DEFAULT_MIN_PERCENT;
	return pi_cli_read(operands, report);
}

static void take_json(char *text PI_UNUSED)
{
	options.format = PI_REPORT_JSON;
}

static const char *const format_names[] = { "text", "json", "csv", NULL };
static const char *const order_names[] = { [PI_BY_SELF] = "self", [PI_BY_TOTAL] = "total", NULL };
static const char *const view_names[VIEWS + 1] = { "table",    "tree", "tprof",
						   "annotate", "arc",  "listing" };

static const struct pi_option table[] = {
	{ "view", 0, "VIEW", "table (the default), tree, or one of these:",
	  .given = &options.has_view, .choice = &options.view, view_names },
	{ .value = "      tprof",
	  "ticks by process, thread, module and symbol, in the eight sections of TPROF" },
	{ .value = "      annotate",
	  "ticks of one function by source line and by instruction; a unique part of its name will "
	  "do for SYMBOL" },
	{ .value = "      arc", "an instruction trace, with a line for each visit to a function" },
	{ .value = "      listing", "an instruction trace, with a line for each instruction" },
	{ "tree", 0, NULL, "a tree from the first frames down to what they call",
	  .given = &options.has_tree },
	{ "callers", 0, "NAME", "a tree from one function up; a unique part of its name will do",
	  .text = &options.callers },
	{ "callees", 0, "NAME", "a tree from one function down", .text = &options.callees },
	{ "format", 'f', "FORMAT",
	  "text (default), json or csv; those two have all rows of the table",
	  .choice = &options.format, format_names },
	{ "json", 0, NULL, "the same as -f json", .take = take_json },
	{ "limit", 'n', "N",
	  "at most N rows (default " PI_QUOTE(DEFAULT_LIMIT) ", or " PI_QUOTE(
		  DEFAULT_GROUP_LIMIT) " a group; all of a trace; 0: all)",
	  .given = &options.has_limit, .count = &options.limit },
	{ "sort", 0, "KEY", "order the table by self (default) or total",
	  .given = &options.has_order, .choice = &options.order, order_names },
	{ "min-percent", 0, "P",
	  "leave out what is below P % in a tree (default " PI_QUOTE(
		  DEFAULT_MIN_PERCENT) ") or in tprof (default 0)",
	  .given = &options.has_min_percent, .percent = &options.min_percent },
	{ "depth", 0, "N", "at most N levels of a tree (default 0: all)",
	  .given = &options.has_depth, .count = &options.depth },
	{ "binary", 0, "FILE",
	  "for annotate, a copy of the program or library that has the function",
	  .text = &options.binary },
	{ .help = "The table depends on the event. With -e wall it splits each total by the state "
		  "of the thread. With -e lock it adds who waited for each lock, and who held it. "
		  "With -e sched it gives each thread's running, runnable and blocked time. With "
		  "-e itt it sums up the program's tasks, markers and counters. With -e hooks, "
		  "syscalls, page-fault-log or mappings it counts those by kind. If the recording "
		  "has "
		  "cycles and instructions, it adds cycles per instruction." },
	{ .group = pi_query_options },
	{ 0 },
};

const struct pi_command pi_report_command = {
	"report",
	"print a profile: hottest functions, call tree, callers",
	.usage = "pinspect report [OPTION...] [FILE...]\n"
		 "pinspect report --view annotate [OPTION...] SYMBOL [FILE...]",
	.description = "Prints a profile." PI_INPUT_HELP,
	.examples = "pinspect report --threads\n"
		    "pinspect report --thread 'pool-*' --from 2s --lines\n"
		    "pinspect report /var/lib/pinspect --since 10m\n"
		    "pinspect report --from http://db:8123 --label service=checkout --since 1h\n"
		    "pinspect report -e wall --state waiting --tree\n"
		    "pinspect report --task request --slower-than p99\n"
		    "pinspect report --focus '*Cart.total' --fold java.util --tree\n"
		    "pinspect report --group-by package -f csv\n"
		    "pinspect report --callers HashMap.get --depth 4\n"
		    "pinspect report --view annotate HashMap.getNode",
	.options = table,
	.run = run,
};
