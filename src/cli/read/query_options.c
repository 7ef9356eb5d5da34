#include "cli/read/query_options.h"

#include <strings.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "cli/cli.h"
#include "cli/read/input.h"
#include "read/fleet/address.h"

const char pi_query_help[] =
	"Which samples:\n"
	"  -e, --event NAME     cpu, wall, sched, ... (default: the first that has stacks)\n"
	"      --metric NAME    samples (default), ns, bytes or calls\n"
	"      --thread WHICH   only this thread: a tid, a name or a pattern such as 'GC*'\n"
	"      --process WHICH  only this process: a pid, a name or a pattern\n"
	"      --pid PID        only this process\n"
	"      --state LIST     of wall: running, runnable, sleeping, disk, stopped, or\n"
	"                       waiting for all but running\n" PI_PERIOD_HELP
	"      --from TIME      only from this long after the start, such as 1.5s\n"
	"      --to TIME        only until then\n"
	"      --task NAME      only inside ITT tasks of this name or pattern\n"
	"      --slower-than T  only inside tasks slower than a time (50ms), or than a\n"
	"                       percentile (p99) of those with the same name\n\n"
	"With --from URL in place of files, from what 'pinspect push' has sent:\n"
	"      --label K=V      only what was pushed with it; a repeated key means either\n"
	"      --max-stacks N   beyond N, a draw stands for the rarest (default 100k; 0: all)\n\n"
	"What to keep apart:\n"
	"      --threads        threads\n"
	"      --processes      processes\n"
	"      --lines          Java lines, and offsets in native functions\n"
	"      --tiers          interpreted, C1, C2, OSR and inlined code\n";

static int parse_metric(struct pi_query *query, const char *command)
{
	for (query->metric = 0; query->metric < PI_METRICS; query->metric++)
		if (strcasecmp(optarg, pi_metric_name(query->metric)) == 0)
			return PI_PROCEED;
	return pi_cli_usage_error(command, "unknown metric '%s'; try samples, ns, bytes or calls",
				  optarg);
}

int pi_add_pattern(struct pi_patterns *patterns, const char *command)
{
	if (patterns->count == PI_MAX_PATTERNS)
		return pi_cli_usage_error(command, "a filter can be given at most %d times",
					  PI_MAX_PATTERNS);
	patterns->items[patterns->count++] = optarg;
	return PI_PROCEED;
}

/* 0 if there is no such state. */
static unsigned states_named(const char *name, size_t length)
{
	unsigned all = (1u << (PI_STATE_STOPPED + 1)) - 1;

	for (unsigned state = 0; state <= PI_STATE_STOPPED; state++)
		if (strlen(pi_state_name(state)) == length &&
		    strncasecmp(name, pi_state_name(state), length) == 0)
			return 1u << state;
	if (length == strlen("waiting") && strncasecmp(name, "waiting", length) == 0)
		return all & ~(1u << PI_STATE_RUNNING);
	return 0;
}

static int parse_states(struct pi_query *query, const char *command)
{
	const char *name = optarg + strspn(optarg, ", ");

	do {
		size_t length = strcspn(name, ", ");
		unsigned states = states_named(name, length);
		if (!states)
			return pi_cli_usage_error(command,
						  "unknown state '%.*s'; try running, runnable, "
						  "sleeping, disk, stopped or waiting",
						  (int)length, name);
		query->states |= states;
		name += length + strspn(name + length, ", ");
	} while (*name);
	return PI_PROCEED;
}

static int parse_time(struct pi_query *query, bool is_end, const char *command)
{
	struct pi_err err;

	query->fleet.has_offset = true;
	if (pi_parse_duration(optarg, is_end ? &query->to_ns : &query->from_ns, &err) < 0)
		return pi_cli_usage_error(command, "%s: %s", is_end ? "--to" : "--from", err.msg);
	if ((is_end || query->to_ns) && query->to_ns <= query->from_ns)
		return pi_cli_usage_error(command, "--to must be later than %s",
					  query->from_ns ? "--from" : "the start");
	return PI_PROCEED;
}

int pi_parse_period_option(struct pi_period *period, int option, const char *command)
{
	/* One "now" for all options, so that `--until 5m` ends just where `--since 5m` begins. */
	static uint64_t now_ns;
	struct pi_err err;

	now_ns = now_ns ?: pi_clock_ns(CLOCK_REALTIME);
	*(option == PI_OPTION_SINCE ? &period->since : &period->until) = optarg;
	if (pi_period_resolve(period, now_ns, &err) < 0)
		return pi_cli_usage_error(command, "%s", err.msg);
	return PI_PROCEED;
}

static int parse_slowness(struct pi_task_choice *tasks, const char *command)
{
	const char *text = optarg + strspn(optarg, " \t");
	struct pi_err err;
	char *end;

	tasks->only_slow = true;
	tasks->percentile = 0;
	if (*text != 'p' && *text != 'P')
		return pi_parse_duration(text, &tasks->slower_than_ns, &err) == 0
			       ? PI_PROCEED
			       : pi_cli_usage_error(command, "--slower-than: %s", err.msg);
	tasks->percentile = strtod(text + 1, &end);
	if (end[strspn(end, " \t\r\n")] || !(tasks->percentile > 0 && tasks->percentile < 100))
		return pi_cli_usage_error(command,
					  "--slower-than: '%s' is not a percentile between p0 and "
					  "p100, such as p99 or p99.9",
					  optarg);
	return PI_PROCEED;
}

static int parse_max_stacks(struct pi_fleet_choice *fleet, const char *command)
{
	struct pi_err err;
	uint64_t count;

	if (pi_parse_count(optarg, &count, &err) < 0)
		return pi_cli_usage_error(command, "--max-stacks: %s", err.msg);
	fleet->max_stacks = count ?: SIZE_MAX;
	return PI_PROCEED;
}

static int set_grouping(struct pi_query *query, enum pi_grouping grouping, const char *command)
{
	if (query->grouping != PI_GROUP_NONE && query->grouping != grouping)
		return pi_cli_usage_error(command, "choose one of --threads and --processes");
	query->grouping = grouping;
	return PI_PROCEED;
}

int pi_parse_query_option(struct pi_query *query, int option, char **argv)
{
	const char *command = argv[0];

	switch (option) {
	case 'e':
		query->event = optarg;
		return PI_PROCEED;
	case PI_OPTION_METRIC:
		return parse_metric(query, command);
	case PI_OPTION_THREAD:
		return pi_add_pattern(&query->threads, command);
	case PI_OPTION_PID:
		if (!*optarg || optarg[strspn(optarg, "0123456789")])
			return pi_cli_usage_error(command, "--pid: '%s' is not a number", optarg);
		return pi_add_pattern(&query->processes, command);
	case PI_OPTION_PROCESS:
		return pi_add_pattern(&query->processes, command);
	case PI_OPTION_STATE:
		return parse_states(query, command);
	case PI_OPTION_FROM:
		return pi_is_url(optarg) ? pi_add_pattern(&query->fleet.urls, command)
					 : parse_time(query, false, command);
	case PI_OPTION_TO:
		return pi_is_url(optarg)
			       ? pi_cli_usage_error(command, "a database is read with --from URL")
			       : parse_time(query, true, command);
	case PI_OPTION_LABEL:
		return pi_add_pattern(&query->fleet.tags, command);
	case PI_OPTION_MAX_STACKS:
		return parse_max_stacks(&query->fleet, command);
	case PI_OPTION_SINCE:
	case PI_OPTION_UNTIL:
		return pi_parse_period_option(&query->period, option, command);
	case PI_OPTION_TASK:
		return pi_add_pattern(&query->tasks.names, command);
	case PI_OPTION_SLOWER_THAN:
		return parse_slowness(&query->tasks, command);
	case PI_OPTION_THREADS:
		return set_grouping(query, PI_GROUP_THREADS, command);
	case PI_OPTION_PROCESSES:
		return set_grouping(query, PI_GROUP_PROCESSES, command);
	case PI_OPTION_LINES:
		query->detail.lines = true;
		return PI_PROCEED;
	case PI_OPTION_TIERS:
		query->detail.tiers = true;
		return PI_PROCEED;
	default:
		return pi_cli_bad_option(command, option, argv);
	}
}
