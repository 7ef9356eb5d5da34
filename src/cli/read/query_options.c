#include "cli/read/query_options.h"

#include "base/clock.h"
#include "base/quantity.h"
#include "cli/cli.h"

struct pi_query pi_cli_query;
struct pi_period *pi_cli_period = &pi_cli_query.period;
struct pi_patterns *pi_cli_labels = &pi_cli_query.fleet.tags;

static struct pi_query *const query = &pi_cli_query;

void pi_cli_add_urls(struct pi_address *address, const char *option, const char *text)
{
	struct pi_err err;
	int rc = pi_address_add(address, text, &err);

	if (rc == -ELIBACC)
		pi_cli_fail("%s", err.msg);
	if (rc < 0)
		pi_usage_error("%s: %s", option, err.msg);
}

static void add_pattern(struct pi_patterns *patterns, const char *text)
{
	if (patterns->count == PI_MAX_PATTERNS)
		pi_usage_error("a filter can be given at most %d times", PI_MAX_PATTERNS);
	patterns->items[patterns->count++] = text;
}

static void take_thread(char *text)
{
	add_pattern(&query->threads, text);
}

static void take_process(char *text)
{
	add_pattern(&query->processes, text);
}

static void take_task(char *text)
{
	add_pattern(&query->tasks.names, text);
}

static void take_label(char *text)
{
	add_pattern(pi_cli_labels, text);
}

static void take_pid(char *text)
{
	if (!*text || text[strspn(text, "0123456789")])
		pi_usage_error("--pid: '%s' is not a number", text);
	take_process(text);
}

static void take_state(const char *name)
{
	unsigned states = 0;

	for (unsigned state = 0; state <= PI_STATE_STOPPED; state++)
		if (strcasecmp(name, pi_state_name(state)) == 0 ||
		    (state != PI_STATE_RUNNING && strcasecmp(name, "waiting") == 0))
			states |= 1u << state;
	if (!states)
		pi_usage_error("unknown state '%s'; try running, runnable, sleeping, disk, stopped "
			       "or waiting",
			       name);
	query->states |= states;
}

static void take_states(char *text)
{
	pi_take_each(text, take_state);
}

static void take_offset(const char *text, bool is_end)
{
	struct pi_err err;

	query->fleet.has_offset = true;
	if (pi_parse_duration(text, is_end ? &query->to_ns : &query->from_ns, &err) < 0)
		pi_usage_error("%s: %s", is_end ? "--to" : "--from", err.msg);
	if ((is_end || query->to_ns) && query->to_ns <= query->from_ns)
		pi_usage_error("--to must be later than %s",
			       query->from_ns ? "--from" : "the start");
}

static void take_from(char *text)
{
	if (pi_is_url(text))
		add_pattern(&query->fleet.urls, text);
	else
		take_offset(text, false);
}

static void take_to(char *text)
{
	if (pi_is_url(text))
		pi_usage_error("a database is read with --from URL");
	take_offset(text, true);
}

static void resolve_period(void)
{
	/* One "now" for all options, so that `--until 5m` ends just where `--since 5m` begins. */
	static uint64_t now_ns;
	struct pi_err err;

	now_ns = now_ns ?: pi_clock_ns(CLOCK_REALTIME);
	if (pi_period_resolve(pi_cli_period, now_ns, &err) < 0)
		pi_usage_error("%s", err.msg);
}

static void take_since(char *text)
{
	pi_cli_period->since = text;
	resolve_period();
}

static void take_until(char *text)
{
	pi_cli_period->until = text;
	resolve_period();
}

static void take_slowness(char *text)
{
	struct pi_task_choice *tasks = &query->tasks;
	struct pi_err err;

	text += strspn(text, " \t");
	tasks->percentile = 0;
	if (*text != 'p' && *text != 'P') {
		if (pi_parse_duration(text, &tasks->slower_than_ns, &err) < 0)
			pi_usage_error("--slower-than: %s", err.msg);
	} else if (pi_parse_percent(text + 1, &tasks->percentile, &err) < 0 ||
		   tasks->percentile == 0 || tasks->percentile == 100) {
		pi_usage_error("--slower-than: '%s' is not a percentile between p0 and p100, such "
			       "as p99 or p99.9",
			       text);
	}
}

static void take_max_stacks(char *text PI_UNUSED)
{
	query->fleet.max_stacks = query->fleet.max_stacks ?: SIZE_MAX;
}

static void set_grouping(enum pi_grouping grouping)
{
	if (query->grouping != PI_GROUP_NONE && query->grouping != grouping)
		pi_usage_error("choose one of --threads and --processes");
	query->grouping = grouping;
}

static void take_threads(char *text PI_UNUSED)
{
	set_grouping(PI_GROUP_THREADS);
}

static void take_processes(char *text PI_UNUSED)
{
	set_grouping(PI_GROUP_PROCESSES);
}

const struct pi_option pi_period_options[] = {
	{ "since", 0, "WHEN", "only from then on: 10m (ago), 14:30, 2026-03-14T14:30Z",
	  .take = take_since },
	{ "until", 0, "WHEN", "only until then; a time without a zone is local",
	  .take = take_until },
	{ 0 },
};

const struct pi_option pi_query_options[] = {
	{ .help = "Which samples:" },
	{ "event", 'e', "NAME", "cpu, wall, sched, ... (default: the first that has stacks)",
	  .text = &pi_cli_query.event },
	{ "metric", 0, "METRIC", "samples (default), ns, bytes or calls",
	  .choice = &pi_cli_query.metric, pi_metric_names },
	{ "thread", 0, "WHICH", "only this thread: a tid, a name or a pattern such as 'GC*'",
	  .take = take_thread },
	{ "process", 0, "WHICH", "only this process: a pid, a name or a pattern",
	  .take = take_process },
	{ "pid", 0, "PID", "only this process", .take = take_pid },
	{ "state", 0, "LIST",
	  "of wall: running, runnable, sleeping, disk, stopped, or waiting for all but running",
	  .take = take_states },
	{ .group = pi_period_options },
	{ "from", 0, "TIME", "only from this long after the start, such as 1.5s",
	  .take = take_from },
	{ "to", 0, "TIME", "only until then", .take = take_to },
	{ "task", 0, "NAME", "only inside ITT tasks of this name or pattern", .take = take_task },
	{ "slower-than", 0, "T",
	  "only inside tasks slower than a time (50ms), or than a percentile (p99) of those with "
	  "the same name",
	  .given = &pi_cli_query.tasks.only_slow, .take = take_slowness },
	{ .help = "With --from URL in place of files, from what 'pinspect push' has sent:" },
	{ "label", 0, "K=V", "only what was pushed with it; a repeated key means either",
	  .take = take_label },
	{ "max-stacks", 0, "N",
	  "beyond N stacks, a random sample stands for the rarest (default 100k; 0: all)",
	  .count = &pi_cli_query.fleet.max_stacks, .take = take_max_stacks },
	{ .help = "What to keep apart:" },
	{ "threads", 0, NULL, "threads", .take = take_threads },
	{ "processes", 0, NULL, "processes", .take = take_processes },
	{ "lines", 0, NULL, "Java lines, and offsets in native functions",
	  .given = &pi_cli_query.detail.lines },
	{ "tiers", 0, NULL, "interpreted, C1, C2, OSR and inlined code",
	  .given = &pi_cli_query.detail.tiers },
	{ 0 },
};
