#include <math.h>
#include <strings.h>

#include "base/quantity.h"
#include "cli/cli.h"
#include "cli/read/destination.h"
#include "cli/read/diff_fleet.h"
#include "cli/read/fleet_input.h"
#include "cli/read/pager.h"
#include "cli/read/query_options.h"
#include "read/html/html.h"
#include "read/views/diff/report.h"

#define DEFAULT_LIMIT 10
#define DEFAULT_LEAST_CHANGE 0.01
#define SINGLE_RUN_LEAST_CHANGE 0.03
#define OPERAND 1 /* from getopt_long(), when it keeps the order */

enum {
	OPTION_VS = PI_OPTION_OWN,
	OPTION_BY,
	OPTION_JSON,
	OPTION_MIN_CHANGE,
	OPTION_FAIL_ABOVE,
};

enum format {
	FORMAT_TEXT,
	FORMAT_JSON,
	FORMAT_HTML,
	FORMATS
};

struct options {
	struct pi_query query;
	const char **files;
	struct pi_period periods[PI_SIDES]; /* where a side has its own */
	struct pi_patterns tags_after;
	size_t count;
	size_t first_after; /* SIZE_MAX without --vs */
	enum format format; /* FORMATS until one is chosen */
	const char *output;
	struct pi_change_rules rules;
	double fail_above; /* NAN: never */
	uint64_t limit;
	bool has_limit;
};

static int print_help(void)
{
	printf("Usage: pinspect diff [OPTION...] BEFORE AFTER\n"
	       "       pinspect diff [OPTION...] BEFORE... --vs AFTER...\n"
	       "       pinspect diff --from URL [OPTION...] --vs OPTION...\n\n"
	       "Says which functions' shares changed by more than noise. Each file is a "
	       "recording,\n"
	       "collapsed stacks or pprof. Several a side measure how much the runs vary.\n"
	       "A folder counts as one run. --since and --until are for the side of --vs on which\n"
	       "they stand, or for both if they come first. In a fleet, after is like before\n"
	       "but for the labels or the period that follow --vs, and hosts are the runs.\n\n"
	       "      --vs             the files from here on are those of after\n"
	       "      --by SHARE       self (default), or total: with all that it calls\n"
	       "      --min-change P   a change of less than P points does not count (default 1,\n"
	       "                       or 3 with one file a side)\n"
	       "      --fail-above P   exit with 1 if a share really grew by more than P points,\n"
	       "                       or the whole by more than P %%\n"
	       "  -n, --limit N        at most N rows within noise (default %d, in JSON all; 0: "
	       "all)\n"
	       "  -o, --output OUT     write to OUT, not to standard output\n"
	       "  -f, --format FORMAT  text, json or html, unless OUT ends in .json or .html\n"
	       "      --json           the same as -f json\n\n"
	       "%s\n"
	       "Examples:\n"
	       "  pinspect diff old.data new.data\n"
	       "  pinspect diff old/*.data --vs new/*.data --fail-above 5%%\n"
	       "  pinspect diff FOLDER --since 20m --until 10m --vs --since 10m\n"
	       "  pinspect diff --from http://db:8123 --label version=7 --vs --label version=8\n"
	       "  pinspect diff old.pb.gz new.data -o changes.html\n",
	       DEFAULT_LIMIT, pi_query_help);
	return PI_EXIT_OK;
}

static enum format format_named(const char *name)
{
	static const char *const names[FORMATS] = { "text", "json", "html" };
	enum format format = 0;

	while (format < FORMATS && strcasecmp(name, names[format]) != 0)
		format++;
	return format;
}

static int parse_points(const char *option, double *fraction)
{
	char *end;
	double points = strtod(optarg, &end);
	bool has_number = end != optarg;

	end += strspn(end, " ");
	end += *end == '%';
	if (!has_number || end[strspn(end, " ")] || !(points >= 0 && points <= 100))
		return pi_cli_usage_error("diff", "%s: '%s' is not a number from 0 to 100", option,
					  optarg);
	*fraction = points / 100;
	return PI_PROCEED;
}

/* A period that comes first is for both sides. */
static struct pi_period *period_in_place(struct options *options)
{
	if (options->first_after != SIZE_MAX)
		return &options->periods[PI_AFTER];
	return options->count > 0 ? &options->periods[PI_BEFORE] : &options->query.period;
}

static int parse_option(struct options *options, int option, char **argv)
{
	struct pi_err err;

	switch (option) {
	case OPERAND:
		options->files[options->count++] = optarg;
		return PI_PROCEED;
	case OPTION_VS:
		if (options->first_after != SIZE_MAX)
			return pi_cli_usage_error("diff",
						  "there are only two sides, so only one --vs");
		options->first_after = options->count;
		return PI_PROCEED;
	case PI_OPTION_SINCE:
	case PI_OPTION_UNTIL:
		return pi_parse_period_option(period_in_place(options), option, "diff");
	case PI_OPTION_LABEL:
		return pi_add_pattern(options->first_after == SIZE_MAX ? &options->query.fleet.tags
								       : &options->tags_after,
				      "diff");
	case OPTION_BY:
		options->rules.by_total = strcasecmp(optarg, "total") == 0;
		if (!options->rules.by_total && strcasecmp(optarg, "self") != 0)
			return pi_cli_usage_error("diff", "--by: '%s' is neither self nor total",
						  optarg);
		return PI_PROCEED;
	case OPTION_MIN_CHANGE:
		return parse_points("--min-change", &options->rules.least_change);
	case OPTION_FAIL_ABOVE:
		return parse_points("--fail-above", &options->fail_above);
	case 'n':
		options->has_limit = true;
		if (pi_parse_count(optarg, &options->limit, &err) < 0)
			return pi_cli_usage_error("diff", "--limit: %s", err.msg);
		return PI_PROCEED;
	case 'o':
		options->output = optarg;
		return PI_PROCEED;
	case OPTION_JSON:
	case 'f':
		options->format = option == 'f' ? format_named(optarg) : FORMAT_JSON;
		if (options->format == FORMATS)
			return pi_cli_usage_error(
				"diff", "unknown format '%s'; try text, json or html", optarg);
		return PI_PROCEED;
	case 'h':
		return print_help();
	default:
		return pi_parse_query_option(&options->query, option, argv);
	}
}

static int settle_fleet(const struct options *options)
{
	if (options->tags_after.count == 0 && !pi_period_is_set(&options->periods[PI_AFTER]))
		return pi_cli_usage_error("diff", "say what is different after: --vs, and then "
						  "--label, --since or --until");
	return PI_PROCEED;
}

static int settle_files(struct options *options)
{
	if (options->tags_after.count > 0)
		return pi_cli_usage_error("diff", "--label needs --from URL");
	if (options->first_after == SIZE_MAX && options->count > 2)
		return pi_cli_usage_error("diff",
					  "put --vs between the files of before and of after");
	if (options->first_after == SIZE_MAX) {
		options->first_after = 1;
		options->periods[PI_AFTER] = options->periods[PI_BEFORE];
	}
	/* Two periods of the same files. */
	if (options->first_after == options->count &&
	    pi_period_is_set(&options->periods[PI_AFTER])) {
		memcpy(options->files + options->count, options->files,
		       options->count * sizeof(*options->files));
		options->count *= 2;
	}
	if (options->first_after == 0 || options->first_after >= options->count)
		return pi_cli_usage_error("diff",
					  "name a recording for each side: before and after");
	return PI_PROCEED;
}

static int settle_options(struct options *options)
{
	const char *extension = options->output ? strrchr(options->output, '.') : NULL;
	int status = pi_fleet_check_query(&options->query, options->count, "diff");

	if (status == PI_PROCEED)
		status = pi_query_is_of_fleet(&options->query) ? settle_fleet(options)
							       : settle_files(options);
	if (options->format == FORMATS && extension)
		options->format = strcasecmp(extension, ".htm") == 0 ? FORMAT_HTML
								     : format_named(extension + 1);
	if (options->format == FORMATS)
		options->format = FORMAT_TEXT;
	if (!options->has_limit && options->format != FORMAT_JSON)
		options->limit = options->format == FORMAT_TEXT ? DEFAULT_LIMIT : PI_PAGE_CHANGES;
	return status;
}

static struct pi_change_rules rules_for(const struct options *options, size_t runs)
{
	struct pi_change_rules rules = options->rules;

	if (isnan(rules.least_change))
		rules.least_change =
			runs > PI_SIDES ? DEFAULT_LEAST_CHANGE : SINGLE_RUN_LEAST_CHANGE;
	/* What is to fail the command must count as a change. */
	rules.least_change = fmin(rules.least_change, options->fail_above);
	return rules;
}

static int parse_options(int argc, char **argv, struct options *options)
{
	static const struct option known[] = {
		{ "vs", no_argument, NULL, OPTION_VS },
		{ "by", required_argument, NULL, OPTION_BY },
		{ "min-change", required_argument, NULL, OPTION_MIN_CHANGE },
		{ "fail-above", required_argument, NULL, OPTION_FAIL_ABOVE },
		{ "limit", required_argument, NULL, 'n' },
		{ "output", required_argument, NULL, 'o' },
		{ "format", required_argument, NULL, 'f' },
		{ "json", no_argument, NULL, OPTION_JSON },
		{ "help", no_argument, NULL, 'h' },
		PI_QUERY_OPTIONS,
		{ 0 },
	};

	for (int option;
	     (option = getopt_long(argc, argv, "-:n:o:f:h" PI_QUERY_LETTERS, known, NULL)) != -1;) {
		int status = parse_option(options, option, argv);
		if (status != PI_PROCEED)
			return status;
	}
	while (optind < argc)
		options->files[options->count++] = argv[optind++];
	return settle_options(options);
}

static int add_file(struct pi_comparison *comparison, const struct options *options, size_t index)
{
	enum pi_side side = index < options->first_after ? PI_BEFORE : PI_AFTER;
	size_t peers =
		side == PI_BEFORE ? options->first_after : options->count - options->first_after;
	struct pi_query query = options->query;
	struct pi_input input;
	struct pi_err err;

	if (pi_period_is_set(&options->periods[side]))
		query.period = options->periods[side];

	int status = pi_input_open_paths(&input, &options->files[index], 1, &query, peers > 1);
	if (status != PI_PROCEED)
		return status;

	int rc = pi_input_check_output(&input, options->output, &err);
	if (rc == 0)
		rc = pi_comparison_add(comparison, side, input.path, input.scan, &err);
	if (rc == -ENODATA && input.scan->event &&
	    pi_reader_health(input.scan->reader)->bytes > 0) {
		pi_err_set(&err, "no samples to compare: %s", pi_why_empty(input.scan));
		if (peers > 1 && pi_period_is_set(&query.period))
			rc = 0;
	}
	status = pi_input_conclude(&input, rc, &err);
	pi_input_close(&input);
	return status;
}

static int write_diff(const struct options *options, const struct pi_diff *diff, struct pi_err *err)
{
	struct pi_destination destination;

	if (options->format == FORMAT_TEXT && !options->output) {
		pi_pager_begin();
		pi_print_diff(stdout, diff);
		pi_pager_end();
		return 0;
	}

	int rc = pi_destination_open(&destination, options->output, err);
	if (rc < 0)
		return rc;
	if (options->format == FORMAT_HTML) {
		rc = pi_write_diff_html(destination.stream, diff, err);
	} else if (options->format == FORMAT_JSON) {
		pi_put_diff(&(struct pi_json){ .out = destination.stream }, NULL, diff);
		fputc('\n', destination.stream);
	} else {
		pi_print_diff(destination.stream, diff);
	}
	return pi_destination_close(&destination, rc, err);
}

static int pass_or_fail(const struct pi_diff *diff, double limit)
{
	const struct pi_changes *changes = diff->changes;
	int status = PI_EXIT_OK;

	fflush(stdout);
	if (changes->whole.real && changes->whole.change > limit) {
		pi_cli_message("the whole grew by %.1f%%, more than --fail-above",
			       100 * changes->whole.change);
		status = PI_EXIT_FAILURE;
	}
	for (size_t i = 0; i < changes->real_count; i++) {
		const struct pi_change *change = &changes->functions.items[i];
		if (change->change > limit) {
			pi_cli_message("%s grew by %.1f points, more than --fail-above",
				       pi_label(&diff->comparison->labels, change->label)->text,
				       100 * change->change);
			status = PI_EXIT_FAILURE;
		}
	}
	return status;
}

static int check_sides(const struct pi_comparison *comparison, struct pi_err *err)
{
	size_t count = comparison->runs.count;
	bool has_before = count > 0 && comparison->runs.items[0].side == PI_BEFORE;

	if (has_before && comparison->runs.items[count - 1].side == PI_AFTER)
		return 0;
	return pi_fail(err, ENODATA, "no file of %s has samples in its period",
		       has_before ? "after" : "before");
}

static int compare(const struct options *options)
{
	struct pi_comparison comparison = { .with_tree = options->format == FORMAT_HTML };
	struct pi_changes changes = { 0 };
	struct pi_diff diff = { &comparison, &changes, options->limit ? options->limit : SIZE_MAX };
	struct pi_fleet_side sides[PI_SIDES] = {
		{ .tags = options->query.fleet.tags, .period = options->query.period },
		{ .tags = options->tags_after, .period = options->periods[PI_AFTER] },
	};
	int status = PI_EXIT_OK;
	struct pi_err err;

	if (pi_query_is_of_fleet(&options->query))
		status = pi_compare_fleet(&comparison, &options->query, sides);
	for (size_t i = 0; i < options->count && status == PI_EXIT_OK; i++)
		status = add_file(&comparison, options, i);
	if (status == PI_EXIT_OK &&
	    (check_sides(&comparison, &err) < 0 ||
	     pi_changes_find(&changes, &comparison, rules_for(options, comparison.runs.count),
			     &err) < 0 ||
	     write_diff(options, &diff, &err) < 0)) {
		pi_cli_message("%s", err.msg);
		status = PI_EXIT_FAILURE;
	}
	if (status == PI_EXIT_OK)
		status = pass_or_fail(&diff, options->fail_above);
	free(changes.functions.items);
	pi_comparison_clear(&comparison);
	return status;
}

int pi_cmd_diff(int argc, char **argv)
{
	PI_CLEANUP(free) const char **files = calloc(2 * (size_t)argc, sizeof(*files));
	struct options options = { .files = files,
				   .first_after = SIZE_MAX,
				   .format = FORMATS,
				   .rules.least_change = NAN,
				   .fail_above = NAN };

	if (!files) {
		pi_cli_message("out of memory");
		return PI_EXIT_FAILURE;
	}

	int status = parse_options(argc, argv, &options);
	return status == PI_PROCEED ? compare(&options) : status;
}
