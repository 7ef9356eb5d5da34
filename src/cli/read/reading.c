#include "cli/read/reading.h"

#include "base/clock.h"
#include "cli/read/destination.h"
#include "read/views/summary/overview.h"

/* The server is silent while it sums. */
#define TIMEOUT_S 600

static const struct pi_query *const query = &pi_cli_query;

void pi_cli_refuse_for_fleet(const char *option, const char *lacking)
{
	if (pi_query_is_of_fleet(query))
		pi_usage_error("%s is not for --from URL: the database keeps no %s", option,
			       lacking);
}

static bool names_a_pid(const struct pi_patterns *processes)
{
	for (size_t i = 0; i < processes->count; i++)
		if (!processes->items[i][strspn(processes->items[i], "0123456789")])
			return true;
	return false;
}

void pi_cli_check_query(size_t files)
{
	const struct {
		bool given;
		const char *option, *lacking;
	} rules[] = {
		{ query->threads.count > 0, "--thread", "threads" },
		{ query->excluded_threads.count > 0, "--exclude-thread", "threads" },
		{ query->grouping == PI_GROUP_THREADS, "--threads", "threads" },
		{ query->grouping == PI_GROUP_POOLS, "--group-by pool", "threads" },
		{ query->source_folders.count > 0, "--source", "lines" },
		{ names_a_pid(&query->processes), "a pid", "pids, only the names of processes" },
		{ query->fleet.has_offset, "a time after --from or --to",
		  "common start; use --since and --until" },
		{ query->tasks.names.count > 0, "--task", "tasks" },
		{ query->tasks.only_slow, "--slower-than", "tasks" },
		{ query->detail.lines, "--lines", "lines" },
		{ query->detail.tiers, "--tiers", "tiers" },
	};

	if (!pi_query_is_of_fleet(query) &&
	    (query->fleet.tags.count > 0 || query->fleet.max_stacks))
		pi_usage_error("%s needs --from URL",
			       query->fleet.max_stacks ? "--max-stacks" : "--label");
	if (query->detail.unit && (query->detail.lines || query->detail.tiers))
		pi_usage_error("--lines and --tiers are of functions, which that --group-by does "
			       "not show");
	if (pi_query_is_of_fleet(query) && files > 0)
		pi_usage_error("choose either files or --from URL");
	for (size_t i = 0; i < PI_COUNT(rules); i++)
		if (rules[i].given)
			pi_cli_refuse_for_fleet(rules[i].option, rules[i].lacking);
	if (pi_period_is_set(&query->period) && (query->from_ns || query->to_ns))
		pi_usage_error("choose either --since and --until, or --from and --to");
}

static uint64_t whole_minute(uint64_t ns)
{
	return ns / PI_SECOND / PI_MINUTE_S * PI_MINUTE_S;
}

void pi_cli_select(struct pi_selection *selection, const struct pi_patterns *tags,
		   const struct pi_period *period)
{
	struct pi_err err;

	/* Both ends are rounded the same way, so periods that touch share no minute. */
	*selection = (struct pi_selection){ .since_s = whole_minute(period->since_ns),
					    .until_s = whole_minute(period->until_ns),
					    .last_host = UINT64_MAX };
	if (period->until && selection->until_s <= selection->since_s)
		pi_usage_error("the database keeps whole minutes, and --since and --until are in "
			       "the same one");
	for (size_t i = 0; i < tags->count; i++)
		if (pi_tags_add(&selection->tags, tags->items[i], &err) < 0)
			pi_usage_error("--label: %s", err.msg);
}

int pi_cli_connect(struct pi_database *database, struct pi_err *err)
{
	static struct pi_address address;
	struct pi_schema schema;

	for (size_t i = 0; i < query->fleet.urls.count; i++)
		pi_cli_add_urls(&address, "--from", query->fleet.urls.items[i]);
	return pi_database_open(database, &address, TIMEOUT_S, err)
		       ?: pi_schema_read(database, &schema, err);
}

static int open_fleet(struct pi_input *input, struct pi_err *err)
{
	struct pi_selection selection;
	struct pi_database database;

	pi_cli_select(&selection, &query->fleet.tags, &query->period);
	if (pi_cli_connect(&database, err) < 0)
		pi_cli_fail("%s", err->msg);

	int rc = pi_input_open_fleet(input, &database, &selection, query, err);
	pi_database_close(&database);
	return rc;
}

int pi_cli_read(char **files, int (*use)(struct pi_input *input, struct pi_err *err))
{
	struct pi_input input = PI_CLI_INPUT;
	struct pi_err err;
	size_t count = 0;

	while (files[count])
		count++;
	pi_cli_check_query(count);

	int rc = pi_query_is_of_fleet(query)
			 ? open_fleet(&input, &err)
			 : pi_input_open(&input, (const char *const *)files, count, query, &err);
	if (rc >= 0)
		rc = use(&input, &err);
	pi_input_close(&input);
	return pi_cli_status(rc, &err);
}

int pi_cli_write(const struct pi_format *format, struct pi_input *input, FILE *out,
		 struct pi_err *err)
{
	const struct pi_scan *scan = input->scan;
	int rc = pi_input_finish(input, format->write(out, input->scan, err), err);

	if (rc == 0 && scan->samples == 0 && !(format->traits & PI_FORMAT_NO_SAMPLES) &&
	    (!scan->event || pi_has_stacks(scan->event)))
		pi_cli_message("no samples: %s", pi_why_empty(scan));
	return rc;
}

int pi_cli_export(const struct pi_format *format, struct pi_input *input, const char *path,
		  struct pi_err *err)
{
	struct pi_destination destination;
	int rc = pi_input_check_output(input, path, err);

	if (rc < 0 || (rc = pi_destination_open(&destination, path, err)) < 0)
		return rc;
	rc = pi_cli_write(format, input, destination.stream, err);
	destination.has_secrets = input->scan->summary.session.full_commands;
	return pi_destination_close(&destination, rc, err);
}
