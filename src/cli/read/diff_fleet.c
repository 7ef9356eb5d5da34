#include "cli/read/diff_fleet.h"

#include "cli/read/reading.h"
#include "read/text/figures.h"
#include "read/views/summary/overview.h"

/* More would judge the scatter only a little better, and each takes its own queries. */
#define GROUPS 8

static void inherit(struct pi_tags *after, const struct pi_tags *before)
{
	size_t own = after->count;
	struct pi_err err;

	for (size_t i = 0; i < before->count; i++) {
		size_t same = 0;
		while (same < own && !pi_tags_share_key(after->items[same], before->items[i]))
			same++;
		if (same == own && pi_tags_add(after, before->items[i], &err) < 0)
			pi_usage_error("--label: %s", err.msg);
	}
}

/* Returns -ENODATA, and why, if the query selects no sample of these hosts. */
static int add_group(struct pi_comparison *comparison, struct pi_input *input, enum pi_side side,
		     const char *name, struct pi_err *err)
{
	int rc = pi_comparison_add(comparison, side, name, input->scan, err);

	if (rc != -ENODATA)
		return pi_input_finish(input, rc, err);
	if (pi_reader_health(input->scan->reader)->complete && input->scan->event)
		pi_err_set(err, "%s", pi_why_empty(input->scan));
	return rc;
}

static int add_side(struct pi_comparison *comparison, struct pi_database *database,
		    struct pi_selection *selection, enum pi_side side, struct pi_fleet_side *own,
		    struct pi_err *err)
{
	size_t runs_before = comparison->runs.count;
	uint64_t last_hosts[GROUPS], hosts = 0;
	char choice[PI_SUMS_CHOICE];

	pi_describe_selection(selection, choice);

	int groups = pi_selection_split(database, selection, last_hosts, GROUPS, err);
	for (int i = 0; i < groups; i++) {
		__attribute__((cleanup(pi_input_close))) struct pi_input input = PI_CLI_INPUT;
		selection->first_host = i > 0 ? last_hosts[i - 1] + 1 : 0;
		selection->last_host = last_hosts[i];

		int rc = pi_input_open_fleet(&input, database, selection, &pi_cli_query, err);
		if (rc < 0 || ((rc = add_group(comparison, &input, side, own->name, err)) < 0 &&
			       rc != -ENODATA))
			return rc;
		hosts += rc == 0 ? input.sums->hosts : 0;
	}
	snprintf(own->name, sizeof(own->name), "%s: %s host%s", choice, pi_count_figure(hosts).text,
		 hosts == 1 ? "" : "s");
	if (comparison->runs.count > runs_before)
		return 0;
	return pi_wrap(err, -ENODATA, "%s%s", choice, groups > 0 ? ": no samples to compare" : "");
}

int pi_compare_fleet(struct pi_comparison *comparison, struct pi_fleet_side *sides,
		     struct pi_err *err)
{
	struct pi_selection selections[PI_SIDES];
	struct pi_database database;

	if (!pi_period_is_set(&sides[PI_AFTER].period))
		sides[PI_AFTER].period = sides[PI_BEFORE].period;
	for (enum pi_side side = 0; side < PI_SIDES; side++)
		pi_cli_select(&selections[side], &sides[side].tags, &sides[side].period);
	inherit(&selections[PI_AFTER].tags, &selections[PI_BEFORE].tags);

	int rc = pi_cli_connect(&database, err);
	for (enum pi_side side = 0; rc == 0 && side < PI_SIDES; side++)
		rc = add_side(comparison, &database, &selections[side], side, &sides[side], err);
	pi_database_close(&database);
	return rc;
}
