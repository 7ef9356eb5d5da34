#include "read/views/profile/report.h"

#include <strings.h>

#include "base/quantity.h"
#include "cli/cli.h"
#include "cli/read/fleet_input.h"
#include "cli/read/pager.h"
#include "cli/read/query_options.h"
#include "read/query/lookup.h"
#include "read/views/annotate/listing.h"
#include "read/views/itrace/reports.h"
#include "read/views/profile/event_counts_table.h"
#include "read/views/profile/lock_table.h"
#include "read/views/profile/tprof_report.h"
#include "read/views/sched/schedule_table.h"
#include "read/views/summary/overview.h"
#include "read/views/tasks/task_table.h"

#define DEFAULT_LIMIT 40
#define DEFAULT_GROUP_LIMIT 5
#define DEFAULT_MIN_PERCENT 0.5

enum {
	OPTION_TREE = PI_OPTION_OWN,
	OPTION_CALLERS,
	OPTION_SORT,
	OPTION_MIN_PERCENT,
	OPTION_DEPTH,
	OPTION_VIEW,
	OPTION_BINARY,
};

enum view {
	VIEW_TABLE,
	VIEW_TREE,
	VIEW_TPROF,
	VIEW_ANNOTATE,
	VIEW_ARC,
	VIEW_LISTING,
	VIEWS
};

struct options {
	struct pi_query query;
	enum view view;
	bool has_view;
	const char *callers, *symbol, *binary;

	enum pi_flat_order order;
	bool has_limit, has_order, has_min_percent, has_depth;
	uint64_t limit;
	double min_percent;
	uint64_t depth;
};

static int print_help(void)
{
	printf("Usage: pinspect report [OPTION...] [FILE...]\n"
	       "       pinspect report --view annotate [OPTION...] SYMBOL [FILE...]\n\n"
	       "Prints a profile.\n" PI_INPUT_HELP "\n"
	       "A table of functions (the default):\n"
	       "  -n, --limit N        at most N rows (default %d, or %d a group; 0: all)\n"
	       "      --sort KEY       self (default) or total\n\n"
	       "A tree:\n"
	       "      --tree           from the first frames down to what they call\n"
	       "      --callers NAME   from one function up; a unique part of its name will do\n"
	       "      --min-percent P  leave out branches below P %% of the tree (default %g)\n"
	       "      --depth N        at most N levels (default 0: all)\n\n"
	       "Ticks by process, thread, module and symbol:\n"
	       "      --view tprof     the eight sections of TPROF\n"
	       "      --min-percent P  leave out rows below P %% (default 0)\n\n"
	       "Ticks of one function by source line and by instruction:\n"
	       "      --view annotate  a unique part of its name will do for SYMBOL\n"
	       "  -n, --limit N        the N largest lines and instructions (default %d; 0: all)\n"
	       "      --binary FILE    a copy of the program or library that has the function\n\n"
	       "An instruction trace in order (-n N: at most N lines; default all):\n"
	       "      --view arc       a line for each visit to a function\n"
	       "      --view listing   a line for each instruction\n\n"
	       "With -e wall the table also splits each total by the state of the thread.\n"
	       "With cycles and instructions in the recording it has cycles per instruction.\n"
	       "With -e lock it adds who waited for each lock, and who held it meanwhile.\n"
	       "With -e sched it gives each thread's running, runnable and blocked time.\n"
	       "With -e itt it sums up the program's own tasks, markers and counters.\n"
	       "With -e hooks, syscalls, exceptions or mappings it counts those by kind.\n\n"
	       "%s\n"
	       "Examples:\n"
	       "  pinspect report --threads\n"
	       "  pinspect report --thread 'pool-*' --from 2s --lines\n"
	       "  pinspect report /var/lib/pinspect --since 10m\n"
	       "  pinspect report --from http://db:8123 --label service=checkout --since 1h\n"
	       "  pinspect report -e wall --state waiting --tree\n"
	       "  pinspect report --task request --slower-than p99\n"
	       "  pinspect report --callers HashMap.get --depth 4\n"
	       "  pinspect report --view annotate HashMap.getNode\n",
	       DEFAULT_LIMIT, DEFAULT_GROUP_LIMIT, DEFAULT_MIN_PERCENT, DEFAULT_LIMIT,
	       pi_query_help);
	return PI_EXIT_OK;
}

static int parse_count(const char *option, uint64_t *count)
{
	struct pi_err err;

	if (pi_parse_count(optarg, count, &err) < 0)
		return pi_cli_usage_error("report", "%s: %s", option, err.msg);
	return PI_PROCEED;
}

static int parse_order(enum pi_flat_order *order)
{
	if (strcasecmp(optarg, "self") != 0 && strcasecmp(optarg, "total") != 0)
		return pi_cli_usage_error("report", "--sort: '%s' is neither self nor total",
					  optarg);
	*order = strcasecmp(optarg, "self") == 0 ? PI_BY_SELF : PI_BY_TOTAL;
	return PI_PROCEED;
}

static int parse_percent(double *percent)
{
	char *end;

	*percent = strtod(optarg, &end);
	if (end == optarg || (*end && strcmp(end, "%") != 0) || !(*percent >= 0 && *percent <= 100))
		return pi_cli_usage_error(
			"report", "--min-percent: '%s' is not a number from 0 to 100", optarg);
	return PI_PROCEED;
}

static int set_view(struct options *options, enum view view, const char *callers)
{
	if (options->has_view && (view != options->view || !callers != !options->callers))
		return pi_cli_usage_error("report", "choose one of --tree, --callers and --view");
	options->has_view = true;
	options->view = view;
	options->callers = callers;
	return PI_PROCEED;
}

static int parse_view(struct options *options)
{
	static const char *const names[VIEWS] = { "table",    "tree", "tprof",
						  "annotate", "arc",  "listing" };

	for (enum view view = 0; view < VIEWS; view++)
		if (strcasecmp(optarg, names[view]) == 0)
			return set_view(options, view, NULL);
	return pi_cli_usage_error(
		"report", "unknown view '%s'; try table, tree, tprof, annotate, arc or listing",
		optarg);
}

/* Refuses an option that the view would have to ignore. */
static int check_view(const struct options *options)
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
	const struct pi_query *query = &options->query;
	const struct {
		bool given;
		unsigned views;
		const char *name, *remedy;
	} rules[] = {
		{ options->has_limit, TABLE | ANNOTATE | TRACE, "--limit", "; try --min-percent" },
		{ options->has_order, TABLE, "--sort", "" },
		{ options->has_min_percent, TREE | TPROF, "--min-percent",
		  "; it needs --tree, --callers or --view tprof" },
		{ options->has_depth, TREE, "--depth", "; it needs --tree or --callers" },
		{ options->binary, ANNOTATE, "--binary", "; it needs --view annotate" },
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
		if (rules[i].given && !(rules[i].views >> options->view & 1))
			return pi_cli_usage_error("report", "%s is not for %s%s", rules[i].name,
						  shown[options->view], rules[i].remedy);
	if (options->view != VIEW_TABLE && options->view != VIEW_TREE)
		return pi_fleet_refuse(query, "report", shown[options->view],
				       "threads or addresses");
	return PI_PROCEED;
}

static int parse_option(struct options *options, int option, char **argv)
{
	switch (option) {
	case 'h':
		return print_help();
	case 'n':
		options->has_limit = true;
		return parse_count("--limit", &options->limit);
	case OPTION_SORT:
		options->has_order = true;
		return parse_order(&options->order);
	case OPTION_TREE:
		return set_view(options, VIEW_TREE, NULL);
	case OPTION_VIEW:
		return parse_view(options);
	case OPTION_BINARY:
		options->binary = optarg;
		return PI_PROCEED;
	case OPTION_CALLERS:
		return *optarg ? set_view(options, VIEW_TREE, optarg)
			       : pi_cli_usage_error("report", "--callers needs a name");
	case OPTION_MIN_PERCENT:
		options->has_min_percent = true;
		return parse_percent(&options->min_percent);
	case OPTION_DEPTH:
		options->has_depth = true;
		return parse_count("--depth", &options->depth);
	default:
		return pi_parse_query_option(&options->query, option, argv);
	}
}

static int parse_options(int argc, char **argv, struct options *options)
{
	static const struct option known[] = {
		{ "limit", required_argument, NULL, 'n' },
		{ "sort", required_argument, NULL, OPTION_SORT },
		{ "tree", no_argument, NULL, OPTION_TREE },
		{ "callers", required_argument, NULL, OPTION_CALLERS },
		{ "min-percent", required_argument, NULL, OPTION_MIN_PERCENT },
		{ "depth", required_argument, NULL, OPTION_DEPTH },
		{ "view", required_argument, NULL, OPTION_VIEW },
		{ "binary", required_argument, NULL, OPTION_BINARY },
		{ "help", no_argument, NULL, 'h' },
		PI_QUERY_OPTIONS,
		{ 0 },
	};

	for (int option;
	     (option = getopt_long(argc, argv, ":n:h" PI_QUERY_LETTERS, known, NULL)) != -1;) {
		int status = parse_option(options, option, argv);
		if (status != PI_PROCEED)
			return status;
	}

	if (options->view == VIEW_ANNOTATE) {
		if (optind == argc || !*argv[optind])
			return pi_cli_usage_error("report",
						  "--view annotate needs the name of a function");
		options->symbol = argv[optind++];
	}

	struct pi_query *query = &options->query;
	query->stacks_optional = options->view == VIEW_TABLE && !options->has_order &&
				 !query->detail.lines && !query->detail.tiers &&
				 query->metric == PI_METRIC_SAMPLES;
	query->with_cpi = options->view == VIEW_TABLE;
	if (!options->has_limit)
		options->limit = options->query.grouping ? DEFAULT_GROUP_LIMIT : DEFAULT_LIMIT;
	if (!options->has_min_percent && options->view == VIEW_TREE)
		options->min_percent = DEFAULT_MIN_PERCENT;
	return check_view(options);
}

/* Gives true if there is a profile to print below it. */
static bool print_header(const struct pi_scan *scan)
{
	pi_print_overview(stdout, scan, PI_OVERVIEW_PROFILE);
	if (scan->samples == 0)
		printf("\nNo samples: %s.\n", pi_why_empty(scan));
	return scan->samples > 0;
}

/* What the events without stacks have in place of a profile. */
struct sums {
	struct pi_event_counts census;
	struct pi_task_report tasks;
	struct pi_lock_table locks;
};

static bool add_to_sums(void *context, const struct pi_record *record)
{
	struct sums *sums = context;

	return pi_event_counts_observe(&sums->census, record) &&
	       pi_lock_table_observe(&sums->locks, record) &&
	       pi_task_report_observe(&sums->tasks, record);
}

static int report_tasks(const struct options *options, struct pi_task_report *tasks, size_t rows,
			struct pi_err *err)
{
	if (options->query.grouping)
		return pi_fail(err, EINVAL,
			       "the table of itt is by name; try --thread or --process");
	if (!pi_task_report_finish(tasks))
		return pi_fail(err, ENOMEM, "out of memory");
	pi_print_overview(stdout, tasks->scan, PI_OVERVIEW_PROFILE);
	pi_print_tasks(stdout, tasks, rows);
	return 0;
}

static int report_flat(const struct options *options, struct pi_scan *scan, struct pi_err *err)
{
	struct pi_flat flat = { 0 };
	struct sums sums = { .census.scan = scan, .tasks.scan = scan, .locks.scan = scan };
	size_t rows = options->has_limit ? options->limit : DEFAULT_LIMIT;

	scan->observer = (struct pi_observer){ add_to_sums, &sums };

	int rc = pi_flat_build(&flat, scan, options->order, err);
	scan->observer = (struct pi_observer){ 0 };
	if (rc == 0 && pi_is_sched(scan->event)) {
		pi_print_overview(stdout, scan, PI_OVERVIEW_PROFILE);
		pi_print_schedule(stdout, scan, rows);
	} else if (rc == 0 && pi_is_itt(scan->event)) {
		rc = report_tasks(options, &sums.tasks, rows, err);
	} else if (rc == 0 && pi_event_counts_type(scan->event)) {
		pi_event_counts_finish(&sums.census);
		pi_print_overview(stdout, scan, PI_OVERVIEW_PROFILE);
		pi_print_event_counts(stdout, &sums.census, rows);
	} else if (rc == 0 && print_header(scan)) {
		pi_print_flat(stdout, scan, &flat, options->limit);
		pi_print_locks(stdout, &sums.locks);
	}
	pi_lock_table_clear(&sums.locks);
	pi_task_report_clear(&sums.tasks);
	pi_tally_clear(&sums.census.tally);
	pi_flat_clear(&flat);
	return rc;
}

static int print_tree(const struct options *options, const struct pi_scan *scan,
		      const struct pi_tree *tree, struct pi_err *err)
{
	struct pi_pruned_tree_rules rules = { .least_percent = options->min_percent,
					      .max_depth = (uint32_t)PI_MIN(options->depth,
									    UINT32_MAX) };
	struct pi_pruned_tree outline;
	int rc = pi_pruned_tree_build(&outline, tree, &scan->labels, rules, err);

	if (rc < 0)
		return rc;
	if (print_header(scan))
		pi_print_pruned_tree(stdout, scan, tree, &outline, options->callers != NULL);
	free(outline.branches);
	return 0;
}

static int print_callers(const struct options *options, const struct pi_scan *scan,
			 const struct pi_tree *tree, struct pi_err *err)
{
	struct pi_tree callers = { 0 };
	const char *name;
	int rc = pi_lookup_name(&scan->labels, options->callers, &name, err);

	if (rc == 0)
		rc = pi_tree_build_callers(&callers, tree, &scan->labels, name, err);
	if (rc == 0)
		rc = print_tree(options, scan, &callers, err);
	pi_tree_clear(&callers);
	return rc;
}

static int report_tree(const struct options *options, struct pi_scan *scan, struct pi_err *err)
{
	struct pi_tree tree = { 0 };
	int rc = pi_tree_build(&tree, scan, err);

	if (rc == 0 && options->callers && scan->samples > 0)
		rc = print_callers(options, scan, &tree, err);
	else if (rc == 0)
		rc = print_tree(options, scan, &tree, err);
	pi_tree_clear(&tree);
	return rc;
}

static int report_tprof(const struct options *options, struct pi_scan *scan, struct pi_err *err)
{
	struct pi_tprof tprof = { 0 };
	int rc = pi_tprof_build(&tprof, scan, err);

	if (rc == 0 && print_header(scan))
		rc = pi_print_tprof(stdout, scan, &tprof, options->min_percent, err);
	pi_tprof_clear(&tprof);
	return rc;
}

static int report_annotation(const struct options *options, struct pi_scan *scan,
			     struct pi_err *err)
{
	struct pi_annotation annotation = { .scan = scan, .binary_path = options->binary };
	int rc = pi_annotation_build(&annotation, options->symbol, err);

	if (rc == 0 && print_header(scan))
		rc = pi_print_annotation(stdout, &annotation, options->limit, err);
	pi_annotation_clear(&annotation);
	return rc;
}

static int report_trace(const struct options *options, struct pi_scan *scan, struct pi_err *err)
{
	uint64_t limit = options->has_limit ? options->limit : 0;

	return options->view == VIEW_ARC ? pi_print_arcs(stdout, scan, limit, err)
					 : pi_print_instructions(stdout, scan, limit, err);
}

int pi_cmd_report(int argc, char **argv)
{
	static int (*const views[VIEWS])(const struct options *, struct pi_scan *,
					 struct pi_err *) = { report_flat,  report_tree,
							      report_tprof, report_annotation,
							      report_trace, report_trace };
	struct options options = { .query.detail.modules = true };
	struct pi_input input;
	struct pi_err err;

	int status = parse_options(argc, argv, &options);
	if (status == PI_PROCEED)
		status = pi_input_open(&input, argc, argv, &options.query);
	if (status != PI_PROCEED)
		return status;

	pi_pager_begin();
	int rc = views[options.view](&options, input.scan, &err);
	pi_pager_end();
	status = pi_input_conclude(&input, rc, &err);
	pi_input_close(&input);
	return status;
}
