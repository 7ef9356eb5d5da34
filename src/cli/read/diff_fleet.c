#include "cli/read/diff_fleet.h"

#include "cli/cli.h"
#include "cli/read/fleet_input.h"
#include "read/text/figures.h"
#include "read/views/summary/overview.h"

/* More would judge the scatter only a little better, and each takes its own queries. */
#define GROUPS 8

static int inherit(struct pi_tags *after, const struct pi_tags *before)
{
	size_t own = after->count;
	struct pi_err err;

	for (size_t i = 0; i < before->count; i++) {
		size_t same = 0;
		while (same < own && !pi_tags_share_key(after->items[same], before->items[i]))
			same++;
		if (same == own && pi_tags_add(after, before->items[i], &err) < 0)
			return pi_cli_usage_error("diff", "--label: %s", err.msg);
	}
	return PI_PROCEED;
}

/* Gives PI_PROCEED also if the query selects no sample of these hosts, and then says why not. */
static int add_group(struct pi_comparison *comparison, struct pi_input *input, enum pi_side side,
		     const char *name, struct pi_err *why_empty)
{
	struct pi_err err;
	int rc = pi_comparison_add(comparison, side, name, input->scan, &err);

	if (rc == -ENODATA) {
		pi_err_set(why_empty, "%s",
			   pi_reader_health(input->scan->reader)->complete && input->scan->event
				   ? pi_why_empty(input->scan)
				   : err.msg);
		return PI_PROCEED;
	}
	return pi_input_conclude(input, rc, &err) == PI_EXIT_OK ? PI_PROCEED : PI_EXIT_FAILURE;
}

static int add_side(struct pi_comparison *comparison, struct pi_fleet_input *fleet,
		    struct pi_selection *selection, const struct pi_query *query, enum pi_side side,
		    char *name, size_t name_size)
{
	size_t runs_before = comparison->runs.count;
	uint64_t last_hosts[GROUPS], hosts = 0;
	char choice[PI_SUMS_CHOICE];
	struct pi_err err;

	pi_describe_selection(selection, choice);

	int groups = pi_selection_split(&fleet->database, selection, last_hosts, GROUPS, &err);
	for (int i = 0; i < groups; i++) {
		struct pi_input input;
		selection->first_host = i > 0 ? last_hosts[i - 1] + 1 : 0;
		selection->last_host = last_hosts[i];

		int status = pi_fleet_read(&input, fleet, selection, query);
		if (status != PI_PROCEED)
			return status;

		size_t runs = comparison->runs.count;
		status = add_group(comparison, &input, side, name, &err);
		hosts += comparison->runs.count > runs ? input.sums->hosts : 0;
		pi_input_close(&input);
		if (status != PI_PROCEED)
			return status;
	}
	snprintf(name, name_size, "%s: %s host%s", choice, pi_count_figure(hosts).text,
		 hosts == 1 ? "" : "s");
	if (comparison->runs.count > runs_before)
		return PI_PROCEED;
	pi_cli_message("%s: %s%s", choice, groups > 0 ? "no samples to compare: " : "", err.msg);
	return PI_EXIT_FAILURE;
}

int pi_compare_fleet(struct pi_comparison *comparison, const struct pi_query *query,
		     struct pi_fleet_side *sides)
{
	struct pi_selection selections[PI_SIDES];
	struct pi_fleet_input fleet = { 0 };
	int status = PI_PROCEED;

	if (!pi_period_is_set(&sides[PI_AFTER].period))
		sides[PI_AFTER].period = sides[PI_BEFORE].period;
	for (enum pi_side side = 0; status == PI_PROCEED && side < PI_SIDES; side++)
		status = pi_fleet_select(&selections[side], &sides[side].tags, &sides[side].period,
					 "diff");
	if (status == PI_PROCEED)
		status = inherit(&selections[PI_AFTER].tags, &selections[PI_BEFORE].tags);
	if (status == PI_PROCEED)
		status = pi_fleet_open(&fleet, query, "diff");
	for (enum pi_side side = 0; status == PI_PROCEED && side < PI_SIDES; side++)
		status = add_side(comparison, &fleet, &selections[side], query, side,
				  sides[side].name, sizeof(sides[side].name));
	pi_fleet_close(&fleet);
	return status == PI_PROCEED ? PI_EXIT_OK : status;
}
