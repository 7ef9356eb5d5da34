#include "cli/read/fleet_input.h"

#include <sys/mman.h>

#include "base/clock.h"
#include "cli/cli.h"
#include "read/fleet/fetch.h"

/* The server is silent while it sums. */
#define TIMEOUT_S 600

int pi_fleet_refuse(const struct pi_query *query, const char *command, const char *option,
		    const char *lacking)
{
	if (!pi_query_is_of_fleet(query))
		return PI_PROCEED;
	return pi_cli_usage_error(command, "%s is not for --from URL: the database keeps no %s",
				  option, lacking);
}

static bool names_a_pid(const struct pi_patterns *processes)
{
	for (size_t i = 0; i < processes->count; i++)
		if (!processes->items[i][strspn(processes->items[i], "0123456789")])
			return true;
	return false;
}

int pi_fleet_check_query(const struct pi_query *query, size_t files, const char *command)
{
	const struct {
		bool given;
		const char *option, *lacking;
	} rules[] = {
		{ query->threads.count > 0, "--thread", "threads" },
		{ query->grouping == PI_GROUP_THREADS, "--threads", "threads" },
		{ names_a_pid(&query->processes), "a pid", "pids, only the names of processes" },
		{ query->fleet.has_offset, "a time after --from or --to",
		  "common start; use --since and --until" },
		{ query->tasks.names.count > 0, "--task", "tasks" },
		{ query->tasks.only_slow, "--slower-than", "tasks" },
		{ query->detail.lines, "--lines", "lines" },
		{ query->detail.tiers, "--tiers", "tiers" },
	};

	if (!pi_query_is_of_fleet(query)) {
		if (query->fleet.tags.count > 0 || query->fleet.max_stacks)
			return pi_cli_usage_error(command, "%s needs --from URL",
						  query->fleet.max_stacks ? "--max-stacks"
									  : "--label");
		return PI_PROCEED;
	}
	if (files > 0)
		return pi_cli_usage_error(command, "choose either files or --from URL");
	for (size_t i = 0; i < PI_COUNT(rules); i++)
		if (rules[i].given)
			return pi_fleet_refuse(query, command, rules[i].option, rules[i].lacking);
	return PI_PROCEED;
}

static uint64_t whole_minute(uint64_t ns)
{
	return ns / PI_SECOND / PI_MINUTE_S * PI_MINUTE_S;
}

int pi_fleet_select(struct pi_selection *selection, const struct pi_patterns *tags,
		    const struct pi_period *period, const char *command)
{
	struct pi_err err;

	/* Both ends are rounded the same way, so periods that touch share no minute. */
	*selection = (struct pi_selection){ .since_s = whole_minute(period->since_ns),
					    .until_s = whole_minute(period->until_ns),
					    .last_host = UINT64_MAX };
	if (period->until && selection->until_s <= selection->since_s)
		return pi_cli_usage_error(command, "the database keeps whole minutes, and --since "
						   "and --until are in the same one");
	for (size_t i = 0; i < tags->count; i++)
		if (pi_tags_add(&selection->tags, tags->items[i], &err) < 0)
			return pi_cli_usage_error(command, "--label: %s", err.msg);
	return PI_PROCEED;
}

int pi_fleet_open(struct pi_fleet_input *fleet, const struct pi_query *query, const char *command)
{
	struct pi_schema schema;
	struct pi_err err;

	for (size_t i = 0; i < query->fleet.urls.count; i++)
		if (pi_address_add(&fleet->address, query->fleet.urls.items[i], &err) < 0)
			return pi_cli_usage_error(command, "--from: %s", err.msg);
	fleet->is_open = true;
	if (pi_database_open(&fleet->database, &fleet->address, TIMEOUT_S, &err) < 0 ||
	    pi_schema_read(&fleet->database, &schema, &err) < 0) {
		pi_cli_message("%s", err.msg);
		return PI_EXIT_FAILURE;
	}
	return PI_PROCEED;
}

void pi_fleet_close(struct pi_fleet_input *fleet)
{
	if (fleet->is_open)
		pi_database_close(&fleet->database);
}

static int fetch(struct pi_input *input, struct pi_fleet_input *fleet,
		 const struct pi_selection *selection, const struct pi_query *query,
		 struct pi_err *err)
{
	struct pi_query of_sums = *query;

	input->copy = memfd_create("pinspect-input", MFD_CLOEXEC);
	if (input->copy < 0)
		return pi_fail(err, errno, "make a temporary file: %m");
	if (!(input->sums = malloc(sizeof(*input->sums))))
		return pi_fail(err, ENOMEM, "out of memory");

	int rc = pi_fleet_fetch(&fleet->database, selection, query, input->copy, input->sums, err);
	if (rc < 0)
		return rc;
	lseek(input->copy, 0, SEEK_SET);
	of_sums.period = (struct pi_period){ 0 };
	of_sums.sums = input->sums;
	input->scan = pi_scan_new(input->copy, &of_sums);
	return input->scan ? 0 : pi_fail(err, ENOMEM, "out of memory");
}

int pi_fleet_read(struct pi_input *input, struct pi_fleet_input *fleet,
		  const struct pi_selection *selection, const struct pi_query *query)
{
	struct pi_err err;

	*input = (struct pi_input){ .path = "the fleet", .fd = -1, .copy = -1 };
	if (fetch(input, fleet, selection, query, &err) == 0)
		return PI_PROCEED;
	pi_cli_message("%s", err.msg);
	pi_input_close(input);
	return PI_EXIT_FAILURE;
}

int pi_input_open_fleet(struct pi_input *input, const struct pi_query *query, const char *command)
{
	struct pi_fleet_input fleet = { 0 };
	struct pi_selection selection;

	int status = pi_fleet_select(&selection, &query->fleet.tags, &query->period, command);
	if (status == PI_PROCEED)
		status = pi_fleet_open(&fleet, query, command);
	if (status == PI_PROCEED)
		status = pi_fleet_read(input, &fleet, &selection, query);
	pi_fleet_close(&fleet);
	return status;
}
