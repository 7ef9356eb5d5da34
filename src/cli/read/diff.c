#include <math.h>
#include <strings.h>

#include "cli/read/destination.h"
#include "cli/read/diff_fleet.h"
#include "cli/read/pager.h"
#include "cli/read/reading.h"
#include "read/html/html.h"
#include "read/views/diff/causes.h"
#include "read/views/diff/report.h"

#define DEFAULT_LIMIT 10
#define DEFAULT_LEAST_CHANGE 0.01
#define SINGLE_RUN_LEAST_CHANGE 0.03
/* From run to run, the JIT moves a few points between an inlined call and its neighbours. */
#define SINGLE_RUN_LEAST_TOTAL 0.05

enum format {
	FORMAT_TEXT,
	FORMAT_JSON,
	FORMAT_HTML,
	FORMATS
};

static const char *const format_names[FORMATS + 1] = { "text", "json", "html" };

static struct {
	PI_VECTOR(const char *) files;
	size_t first_after;		    /* SIZE_MAX without --vs */
	struct pi_period periods[PI_SIDES]; /* where a side has its own */
	struct pi_patterns tags_after;
	enum format format; /* FORMATS until one is chosen */
	const char *output;
	unsigned by_total;
	double least_change, fail_above; /* in points; NAN if not given */
	uint64_t limit;
	bool has_limit;
} options = { .first_after = SIZE_MAX, .format = FORMATS, .least_change = NAN, .fail_above = NAN };

/* A period that comes before all files is for both sides. */
static void take_file(char *path)
{
	if (!pi_vector_push(&options.files, (const char *)path))
		pi_cli_fail("out of memory");
	if (options.first_after == SIZE_MAX)
		pi_cli_period = &options.periods[PI_BEFORE];
}

static void take_vs(char *text PI_UNUSED)
{
	if (options.first_after != SIZE_MAX)
		pi_usage_error("there are only two sides, so only one --vs");
	options.first_after = options.files.count;
	pi_cli_period = &options.periods[PI_AFTER];
	pi_cli_labels = &options.tags_after;
}

static void take_json(char *text PI_UNUSED)
{
	options.format = FORMAT_JSON;
}

static void settle_files(void)
{
	if ((pi_period_is_set(&options.periods[PI_BEFORE]) ||
	     pi_period_is_set(&options.periods[PI_AFTER])) &&
	    pi_cli_query.fleet.has_offset)
		pi_usage_error("choose either --since and --until, or --from and --to");
	if (options.tags_after.count > 0)
		pi_usage_error("--label needs --from URL");
	if (options.first_after == SIZE_MAX && options.files.count > 2)
		pi_usage_error("put --vs between the files of before and of after");
	if (options.first_after == SIZE_MAX) {
		options.first_after = 1;
		options.periods[PI_AFTER] = options.periods[PI_BEFORE];
	}
	/* Two periods of the same files. */
	if (options.first_after == options.files.count &&
	    pi_period_is_set(&options.periods[PI_AFTER]))
		for (size_t i = 0; i < options.first_after; i++)
			take_file((char *)options.files.items[i]);
	if (options.first_after == 0 || options.first_after >= options.files.count)
		pi_usage_error("name a recording for each side: before and after");
}

static double least_of(double unless_given)
{
	/* What is to fail the command must count as a change. */
	return fmin(isnan(options.least_change) ? unless_given : options.least_change / 100,
		    options.fail_above / 100);
}

static struct pi_change_rules rules_for(size_t runs)
{
	bool repeated = runs > PI_SIDES;

	return (struct pi_change_rules){
		.by_total = options.by_total,
		.least_change = least_of(repeated ? DEFAULT_LEAST_CHANGE : SINGLE_RUN_LEAST_CHANGE),
		.least_total = least_of(repeated ? DEFAULT_LEAST_CHANGE : SINGLE_RUN_LEAST_TOTAL),
		.least_leap = least_of(DEFAULT_LEAST_CHANGE),
	};
}

static int add_file(struct pi_comparison *comparison, size_t index, struct pi_err *err)
{
	enum pi_side side = index < options.first_after ? PI_BEFORE : PI_AFTER;
	size_t peers =
		side == PI_BEFORE ? options.first_after : options.files.count - options.first_after;
	struct pi_query query = pi_cli_query;
	__attribute__((cleanup(pi_input_close))) struct pi_input input = PI_CLI_INPUT;

	if (pi_period_is_set(&options.periods[side]))
		query.period = options.periods[side];

	int rc = pi_input_open(&input, &options.files.items[index], 1, &query, err);
	if (rc < 0)
		return rc == -ERANGE && peers > 1 ? 0 : rc;
	rc = pi_input_check_output(&input, options.output, err)
		     ?: pi_comparison_add(comparison, side, input.path, input.scan, err);
	if (rc == -ENODATA && input.scan->event &&
	    pi_reader_health(input.scan->reader)->bytes > 0) {
		pi_err_set(err, "no samples to compare: %s", pi_why_empty(input.scan));
		if (peers > 1 && pi_period_is_set(&query.period))
			rc = 0;
	}
	return pi_input_finish(&input, rc, err);
}

static int write_diff(const struct pi_diff *diff, struct pi_err *err)
{
	struct pi_destination destination;

	if (options.format == FORMAT_TEXT && !options.output) {
		pi_pager_begin();
		pi_print_diff(stdout, diff);
		pi_pager_end();
		return 0;
	}

	int rc = pi_destination_open(&destination, options.output, err);
	if (rc < 0)
		return rc;
	if (options.format == FORMAT_HTML) {
		rc = pi_write_diff_html(destination.stream, diff, err);
	} else if (options.format == FORMAT_JSON) {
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
	for (size_t i = 0; i < changes->real_count + changes->subtrees.count; i++) {
		const struct pi_change *change =
			i < changes->real_count ? &changes->functions.items[i]
						: &changes->subtrees.items[i - changes->real_count];
		if (change->change > limit && !change->passes_on &&
		    !pi_grew_passively(changes, change, limit)) {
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

static int compare(void)
{
	struct pi_comparison comparison = { .with_tree = options.format == FORMAT_HTML };
	struct pi_changes changes = { 0 };
	struct pi_diff diff = { &comparison, &changes, options.limit ?: SIZE_MAX };
	struct pi_fleet_side sides[PI_SIDES] = {
		{ .tags = pi_cli_query.fleet.tags, .period = pi_cli_query.period },
		{ .tags = options.tags_after, .period = options.periods[PI_AFTER] },
	};
	struct pi_err err;
	int rc = pi_query_is_of_fleet(&pi_cli_query) ? pi_compare_fleet(&comparison, sides, &err)
						     : 0;

	for (size_t i = 0; i < options.files.count && rc == 0; i++)
		rc = add_file(&comparison, i, &err);
	if (rc == 0)
		rc = check_sides(&comparison, &err) ?: pi_causes_find(&changes, &comparison, rules_for(comparison.runs.count), &err) ?: write_diff(&diff, &err);

	/* Where 1 means a regression, trouble is 2, as with diff(1). */
	int status = pi_cli_status(rc, &err) == PI_EXIT_OK
			     ? pass_or_fail(&diff, options.fail_above / 100)
		     : isnan(options.fail_above) ? PI_EXIT_FAILURE
						 : PI_EXIT_USAGE;
	pi_changes_clear(&changes);
	pi_comparison_clear(&comparison);
	return status;
}

static int run(char **operands PI_UNUSED)
{
	const char *extension = strrchr(options.output ?: "", '.') ?: "";

	pi_cli_choose_names(true);
	pi_cli_check_query(options.files.count);
	if (!pi_query_is_of_fleet(&pi_cli_query))
		settle_files();
	else if (options.tags_after.count == 0 && !pi_period_is_set(&options.periods[PI_AFTER]))
		pi_usage_error(
			"say what is different after: --vs, and then --label, --since or --until");
	if (options.format == FORMATS)
		options.format = strcasecmp(extension, ".json") == 0 ? FORMAT_JSON
				 : !strcasecmp(extension, ".html") || !strcasecmp(extension, ".htm")
					 ? FORMAT_HTML
					 : FORMAT_TEXT;
	if (!options.has_limit && options.format != FORMAT_JSON)
		options.limit = options.format == FORMAT_TEXT ? DEFAULT_LIMIT : PI_PAGE_CHANGES;
	return compare();
}

static const char *const share_names[] = { "self", "total", NULL };

static const struct pi_option table[] = {
	{ "vs", 0, NULL, "the files from here on are those of after", .take = take_vs },
	{ "by", 0, "SHARE", "self (default), or total: with all that it calls",
	  .choice = &options.by_total, share_names },
	{ "min-change", 0, "P",
	  "a change of less than P points does not count (default 1; with one file a side 3, "
	  "or 5 with callees)",
	  .percent = &options.least_change },
	{ "fail-above", 0, "P",
	  "exit with 1 if a share really grew by more than P points, or the whole by more than P "
	  "%; and with 2 if the files cannot be compared",
	  .percent = &options.fail_above },
	{ "limit", 'n', "N",
	  "at most N rows within noise (default " PI_QUOTE(DEFAULT_LIMIT) ", in JSON all; 0: all)",
	  .given = &options.has_limit, .count = &options.limit },
	{ "output", 'o', "OUT", "write to OUT, not to standard output", .text = &options.output },
	{ "format", 'f', "FORMAT", "text, json or html, unless OUT ends in .json or .html",
	  .choice = &options.format, format_names },
	{ "json", 0, NULL, "the same as -f json", .take = take_json },
	{ .group = pi_query_options },
	{ 0 },
};

const struct pi_command pi_diff_command = {
	"diff",
	"say what changed between recordings, beyond noise",
	.usage = "pinspect diff [OPTION...] BEFORE AFTER\n"
		 "pinspect diff [OPTION...] BEFORE... --vs AFTER...\n"
		 "pinspect diff --from URL [OPTION...] --vs OPTION...",
	.description = "Says which functions' shares changed by more than noise. Each file is a "
		       "recording, collapsed stacks or pprof. Several files a side measure how "
		       "much the runs vary. A folder counts as one run. --since and --until are "
		       "for the side of --vs on which they stand, or for both if they come first. "
		       "In a fleet, hosts are the runs, and after is like before but for the "
		       "labels or the period that follow --vs.",
	.examples = "pinspect diff old.data new.data\n"
		    "pinspect diff old/*.data --vs new/*.data --fail-above 5%\n"
		    "pinspect diff FOLDER --since 20m --until 10m --vs --since 10m\n"
		    "pinspect diff --from http://db:8123 --label version=7 --vs --label version=8\n"
		    "pinspect diff old.pb.gz new.data -o changes.html",
	.options = table,
	.take_operand = take_file,
	.run = run,
};
