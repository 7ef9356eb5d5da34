#include "cli/read/query_options.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "cli/cli.h"
#include "read/symbols/store.h"

struct pi_query pi_cli_query;
bool pi_cli_has_metric;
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
		pi_usage_error(
			"choose one of --threads and --processes, or one such key of --group-by");
	query->grouping = grouping;
}

const char *const pi_group_keys[] = { "thread", "process", "pool",  "program",
				      "module", "package", "class", NULL };
static unsigned group_key;

/* The keys are in the order of the two enums. */
void pi_cli_group_by(struct pi_query *grouped, unsigned key)
{
	if (key < PI_GROUP_PROGRAMS)
		grouped->grouping = PI_GROUP_THREADS + key;
	else
		grouped->detail.unit = PI_BY_MODULE + key - PI_GROUP_PROGRAMS;
}

static void take_group_key(char *text PI_UNUSED)
{
	struct pi_query chosen = { 0 };

	pi_cli_group_by(&chosen, group_key);
	if (chosen.grouping)
		set_grouping(chosen.grouping);
	else if (query->detail.unit && query->detail.unit != chosen.detail.unit)
		pi_usage_error("--group-by takes only one of module, package and class");
	else
		query->detail.unit = chosen.detail.unit;
}

static void take_excluded_thread(char *text)
{
	add_pattern(&query->excluded_threads, text);
}

static void add_function(struct pi_patterns *patterns, const char *option, const char *text)
{
	if (!*text)
		pi_usage_error("%s needs a name or a pattern", option);
	add_pattern(patterns, text);
}

static void take_focus(char *text)
{
	add_function(&query->frames.focus, "--focus", text);
}

static void take_exclude(char *text)
{
	add_function(&query->frames.exclude, "--exclude", text);
}

static void take_hide(char *text)
{
	add_function(&query->frames.hide, "--hide", text);
}

static void take_fold(char *text)
{
	add_function(&query->frames.fold, "--fold", text);
}

static void take_source(char *text)
{
	struct stat folder;

	if (stat(text, &folder) < 0 || !S_ISDIR(folder.st_mode))
		pi_usage_error("--source: '%s' is not a folder", text);
	add_pattern(&query->source_folders, text);
}

static struct pi_symbol_store symbols = { .warn = pi_cli_warn };

static void take_symbols(char *folder)
{
	struct pi_err err;

	if (pi_symbol_store_add_folder(&symbols, folder, &err) < 0)
		pi_usage_error("--symbols: %s", err.msg);
	query->symbols = &symbols;
}

static bool wants_full_names, wants_signatures, wants_full_stacks;

void pi_cli_choose_names(bool for_people)
{
	query->detail.spelling = wants_signatures		   ? PI_SIGNATURES
				 : for_people && !wants_full_names ? PI_SHORT_NAMES
								   : PI_FULL_NAMES;
	query->frames.folds_start_up = for_people && !wants_full_stacks;

	const char *servers = getenv("DEBUGINFOD_URLS") ?: "";
	if ((symbols.asks_debuginfod = servers[strspn(servers, " ")]))
		query->symbols = &symbols;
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

const struct pi_option pi_frame_options[] = {
	{ .help = "Which frames; a PATTERN is a function's whole name, or a shell pattern:" },
	{ "focus", 0, "PATTERN", "only the samples that have it, with it as their root",
	  .take = take_focus },
	{ "exclude", 0, "PATTERN", "not the samples that have it", .take = take_exclude },
	{ "hide", 0, "PATTERN", "take the frame out, and keep the sample", .take = take_hide },
	{ "my-code", 0, NULL, "hide the frames of the platform and of common libraries",
	  .given = &pi_cli_query.frames.only_own },
	{ "fold", 0, "WHAT",
	  "keep only the first of each run of frames in this package, library or pattern",
	  .take = take_fold },
	{ "fold-recursion", 0, NULL, "keep only the outermost call of a recursion",
	  .given = &pi_cli_query.frames.folds_recursion },
	{ "full-stacks", 0, NULL, "keep the frames that start a thread",
	  .given = &wants_full_stacks },
	{ .help = "What to keep apart:" },
	{ "group-by", 0, "KEY",
	  "a part for each thread, pool, process or program; or in place of functions, each "
	  "module, package or class",
	  .choice = &group_key, pi_group_keys, .take = take_group_key },
	{ "threads", 0, NULL, "the same as --group-by thread", .take = take_threads },
	{ "processes", 0, NULL, "the same as --group-by process", .take = take_processes },
	{ "lines", 0, NULL, "lines, or offsets in native functions that have none",
	  .given = &pi_cli_query.detail.lines },
	{ "tiers", 0, NULL, "interpreted, C1, C2, OSR and inlined code",
	  .given = &pi_cli_query.detail.tiers },
	{ "full-names", 0, NULL, "the addresses of lambdas, and the arguments of templates",
	  .given = &wants_full_names },
	{ "signatures", 0, NULL, "full names with their parameters, and so overloads",
	  .given = &wants_signatures },
	{ 0 },
};

const struct pi_option pi_symbol_options[] = {
	{ "symbols", 0, "DIR",
	  "take native names, lines and inlined functions from the files under DIR, by build id",
	  .take = take_symbols },
	{ 0 },
};

const struct pi_option pi_page_options[] = {
	{ "source", 0, "DIR", "put the sampled lines of the Java sources under DIR into the page",
	  .take = take_source },
	{ 0 },
};

const struct pi_option pi_who_options[] = {
	{ "thread", 0, "WHICH", "only this thread: a tid, a name or a pattern such as 'GC*'",
	  .take = take_thread },
	{ "exclude-thread", 0, "WHICH", "not this thread", .take = take_excluded_thread },
	{ "process", 0, "WHICH", "only this process: a pid, a name or a pattern",
	  .take = take_process },
	{ "pid", 0, "PID", "only this process", .take = take_pid },
	{ 0 },
};

const struct pi_option pi_range_options[] = {
	{ .group = pi_period_options },
	{ "from", 0, "TIME", "only from this long after the start, such as 1.5s",
	  .take = take_from },
	{ "to", 0, "TIME", "only until then", .take = take_to },
	{ 0 },
};

const struct pi_option pi_query_options[] = {
	{ .help = "Which samples:" },
	{ "event", 'e', "NAME", "cpu, wall, sched, ... (default: the first that has stacks)",
	  .text = &pi_cli_query.event },
	{ "metric", 0, "METRIC",
	  "samples, ns, bytes or calls (default: samples; in reports, bytes for alloc and ns for "
	  "lock)",
	  .given = &pi_cli_has_metric, .choice = &pi_cli_query.metric, pi_metric_names },
	{ .group = pi_who_options },
	{ "state", 0, "LIST",
	  "of wall: running, runnable, sleeping, disk, stopped, or waiting for all but running",
	  .take = take_states },
	{ .group = pi_range_options },
	{ "task", 0, "NAME", "only inside tasks of this name or pattern", .take = take_task },
	{ "slower-than", 0, "T",
	  "only inside tasks slower than a time (50ms), or than a percentile (p99) of those with "
	  "the same name",
	  .given = &pi_cli_query.tasks.only_slow, .take = take_slowness },
	{ .group = pi_frame_options },
	{ .group = pi_symbol_options },
	{ .help = "With --from URL in place of files, from what 'pinspect push' has sent:" },
	{ "label", 0, "K=V", "only what was pushed with it; a repeated key means either",
	  .take = take_label },
	{ "max-stacks", 0, "N",
	  "beyond N stacks, a random sample stands for the rarest (default 100k; 0: all)",
	  .count = &pi_cli_query.fleet.max_stacks, .take = take_max_stacks },
	{ 0 },
};
