/* `pinspect ptt`. */
#include <math.h>

#include "base/clock.h"
#include "cli/cli.h"
#include "cli/measure/measurement.h"
#include "cli/record/events.h"
#include "measure/ptt/exit_counters.h"
#include "measure/ptt/proc_poll.h"
#include "read/text/table.h"
#include "sys/identity.h"
#include "sys/session_locks.h"

#define DEFAULT_LIMIT 40
#define TIME_WIDTH 9
#define COUNT_WIDTH 15

static struct {
	const char *sort_key;
	size_t sort_column;
	uint64_t limit; /* 0: all */
	bool has_limit;

	struct pi_thread_totals totals;
	struct pi_exit_counters *exit_counters; /* or NULL */
	struct pi_proc_poll poll;		/* there is none if it has no totals */
	struct pi_thread_totals polled;		/* its totals, if there are endings too */
	uint64_t elapsed_ns;
} ptt;

static struct pi_measurement *const measurement = &pi_measurement;

static void take_events(char *list)
{
	/* The first column is always the CPU time. */
	pi_measurement_add_events(PI_PTT_COLUMNS, PI_CPU_TIME->name);
	pi_measurement_add_events(PI_PTT_COLUMNS, list);
}

static int larger_first(const void *left, const void *right, void *context)
{
	const struct pi_thread_total *a = left, *b = right;
	size_t column = *(const size_t *)context;
	/* Adding 1 wraps PI_PTT_UNKNOWN to 0, and so sorts it last. */
	uint64_t first = a->values[column] + 1, second = b->values[column] + 1;

	return first != second ? (first < second ? 1 : -1) : a->tid - b->tid;
}

static double cpi_of(const struct pi_counter_plan *plan, const uint64_t *values)
{
	size_t cycles, instructions;

	if (!pi_plan_has_cpi(plan, &cycles, &instructions) || values[cycles] == PI_PTT_UNKNOWN ||
	    values[instructions] == PI_PTT_UNKNOWN || values[instructions] == 0)
		return NAN;
	return (double)values[cycles] / (double)values[instructions];
}

/* What the total has beyond the threads. False if that is nothing. */
static bool find_rest(const struct pi_thread_totals *totals, uint64_t *rest)
{
	bool any = false;

	for (size_t i = 0; i < totals->plan->count; i++) {
		rest[i] = totals->all[i] == PI_PTT_UNKNOWN
				  ? PI_PTT_UNKNOWN
				  : totals->all[i] - pi_totals_sum(totals, i);
		any |= rest[i] > 0;
	}
	return any;
}

static void put_values(struct pi_json *json, const struct pi_counter_plan *plan,
		       const uint64_t *values)
{
	for (size_t i = 0; i < plan->count; i++) {
		const char *key = i == 0 ? "cpu_ns" : NULL;
		if (values[i] == PI_PTT_UNKNOWN)
			pi_json_null(json, key);
		else
			pi_json_number(json, key, values[i]);
		if (i == 0)
			pi_json_open(json, "metrics", '[');
	}
	pi_json_close(json, ']');
	pi_json_real(json, "cpi", cpi_of(plan, values), 6);
	pi_json_close(json, '}');
}

static void print_json(void)
{
	const struct pi_counter_plan *plan = ptt.totals.plan;
	struct pi_json json = { .out = measurement->out };
	uint64_t rest[PI_PTT_COLUMNS] = { 0 };

	pi_json_open(&json, NULL, '{');
	pi_json_number(&json, "elapsed_ns", ptt.elapsed_ns);
	pi_json_string(&json, "source", ptt.exit_counters ? "perf_event" : "proc");
	pi_json_string(&json, "mode", pi_mode_name(plan->mode));
	pi_json_open(&json, "metrics", '[');
	for (size_t i = 1; i < plan->count; i++)
		pi_json_string(&json, NULL, plan->events[i].name);
	pi_json_close(&json, ']');
	pi_json_open(&json, "threads", '[');
	for (size_t i = 0; i < pi_rows_shown(ptt.totals.threads.count, ptt.limit); i++) {
		const struct pi_thread_total *thread = &ptt.totals.threads.items[i];
		pi_json_open(&json, NULL, '{');
		pi_json_signed(&json, "pid", thread->pid);
		pi_json_signed(&json, "tid", thread->tid);
		pi_json_string(&json, "name", thread->name);
		pi_json_bool(&json, "ended", thread->ended);
		put_values(&json, plan, thread->values);
	}
	pi_json_close(&json, ']');
	find_rest(&ptt.totals, rest);
	pi_json_open(&json, "unattributed", '{');
	put_values(&json, plan, rest);
	pi_json_open(&json, "total", '{');
	put_values(&json, plan, ptt.totals.all);
	pi_json_close(&json, '}');
	fputc('\n', json.out);
}

static void print_row(struct pi_table *table, const uint64_t *values,
		      const struct pi_thread_total *thread, const char *name)
{
	const struct pi_counter_plan *plan = ptt.totals.plan;
	bool is_timed = values[0] != PI_PTT_UNKNOWN;
	size_t cycles, instructions;

	pi_table_cell(table, is_timed ? pi_duration_figure(values[0]).text : "-");
	pi_table_printf(table, is_timed ? "%.2f%%" : "-", pi_percent(values[0], ptt.totals.all[0]));
	for (size_t i = 1; i < plan->count; i++)
		pi_table_cell(table,
			      values[i] == PI_PTT_UNKNOWN ? "-" : pi_count_figure(values[i]).text);
	if (pi_plan_has_cpi(plan, &cycles, &instructions))
		pi_table_printf(table, isnan(cpi_of(plan, values)) ? "-" : "%.3f",
				cpi_of(plan, values));
	if (thread) {
		pi_table_printf(table, "%d", thread->pid);
		pi_table_printf(table, "%d", thread->tid);
	} else {
		pi_table_skip(table);
	}
	pi_table_end(table, name);
}

static void print_text(void)
{
	const struct pi_thread_totals *totals = &ptt.totals;
	FILE *out = measurement->out;
	struct pi_table table = { .out = out,
				  .columns = { { "CPU time", TIME_WIDTH }, { "Share", 7 } } };
	size_t cycles, instructions;
	uint64_t rest[PI_PTT_COLUMNS] = { 0 };

	fprintf(out, "\n%s %s in %s", pi_count_figure(totals->threads.count).text,
		totals->threads.count == 1 ? "thread" : "threads",
		pi_duration_figure(ptt.elapsed_ns).text);
	if (totals->plan->count > 1 && totals->plan->mode != PI_MODE_BOTH &&
	    (ptt.exit_counters || pi_plan_without_usage(totals->plan).count > 0))
		fprintf(out, "; counters in %s mode only", pi_mode_name(totals->plan->mode));
	fputs("\n\n", out);
	for (size_t i = 1; i < totals->plan->count; i++)
		pi_table_add(&table, totals->plan->events[i].name,
			     (int)PI_MAX(strlen(totals->plan->events[i].name), COUNT_WIDTH) + 1);
	if (pi_plan_has_cpi(totals->plan, &cycles, &instructions))
		pi_table_add(&table, "CPI", 7);
	pi_table_add(&table, "PID", 8);
	pi_table_add(&table, "TID", 8);
	pi_table_head(&table, "Thread");
	for (size_t i = 0; i < pi_rows_shown(ptt.totals.threads.count, ptt.limit); i++) {
		const struct pi_thread_total *thread = &totals->threads.items[i];
		print_row(&table, thread->values, thread, thread->name);
	}
	pi_table_more(&table, totals->threads.count, ptt.limit);
	if (find_rest(totals, rest))
		print_row(&table, rest, NULL, "[unattributed]");
	print_row(&table, totals->all, NULL, "[total]");
}

static int start(struct pi_err *err)
{
	bool is_child = measurement->command != NULL;
	struct pi_err why_not;

	ptt.totals.plan = ptt.polled.plan = &measurement->plan;
	if (!is_child || pi_exit_counters_new(&ptt.totals, &ptt.exit_counters, &why_not) < 0)
		ptt.poll.totals = &ptt.totals;
	else if (measurement->plan.count > 1 && !pi_exit_counters_have_metrics(ptt.exit_counters))
		ptt.poll.totals = &ptt.polled;

	int rc = pi_measurement_prepare(err);
	ptt.poll.pid = measurement->pid;
	ptt.poll.is_child = is_child;
	if (rc == 0 && ptt.poll.totals)
		rc = pi_proc_poll_update(&ptt.poll, err);
	if (rc < 0)
		return rc;
	if (is_child && !ptt.exit_counters)
		pi_cli_message("looking at /proc instead, which misses the end of each thread: %s",
			       why_not.msg);
	else if (is_child && ptt.poll.totals)
		pi_cli_message("this kernel does not report a thread's counts at its end, so part "
			       "of the metrics stays unattributed");
	/* The session lock lasts until we end. */
	pi_session_lock_take(PI_LOCK_PTT,
			     is_child ? pi_identity_of(getpid(), NULL) | PI_LOCK_DESCENDANTS
				      : measurement->identity);
	return pi_measurement_start(err);
}

static uint64_t pause_ns(void)
{
	uint64_t poll_ns = ptt.poll.totals ? ptt.poll.pause_ns : UINT64_MAX;

	return ptt.exit_counters ? PI_MIN(poll_ns, PI_EXIT_COUNTERS_PAUSE_NS) : poll_ns;
}

static int measure(struct pi_err *err)
{
	int rc = start(err);

	while (rc == 0 && pi_measurement_wait(pi_now() + pause_ns())) {
		if (ptt.poll.totals)
			rc = pi_proc_poll_update(&ptt.poll, err);
		if (rc == 0 && ptt.exit_counters)
			rc = pi_exit_counters_drain(ptt.exit_counters, err);
	}
	ptt.elapsed_ns = pi_now() - measurement->start_ns;
	if (rc == 0 && ptt.poll.totals)
		rc = pi_proc_poll_finish(&ptt.poll, err);
	if (rc == 0 && ptt.exit_counters)
		rc = pi_exit_counters_finish(ptt.exit_counters, &ptt.polled, err);
	if (rc < 0)
		return rc;
	if (ptt.exit_counters)
		ptt.totals.all[0] = pi_measurement_check_coverage(ptt.totals.all[0]);
	if (ptt.totals.threads.count > 0)
		qsort_r(ptt.totals.threads.items, ptt.totals.threads.count,
			sizeof(struct pi_thread_total), larger_first, &ptt.sort_column);
	(measurement->as_json ? print_json : print_text)();
	return 0;
}

static int run(char **command)
{
	const struct pi_counter_plan *plan = &measurement->plan;
	const struct pi_perf_event *sorted_by = PI_CPU_TIME;
	struct pi_err err;

	pi_measurement_add_events(PI_PTT_COLUMNS, PI_CPU_TIME->name);
	if (ptt.sort_key && (pi_cli_find_event(ptt.sort_key, &sorted_by, &err) < 0 ||
			     (ptt.sort_column = pi_plan_place_of(plan, sorted_by)) == plan->count))
		pi_usage_error("--sort: '%s' is not cpu or an event of -e", ptt.sort_key);
	pi_measurement_check(command, true);
	if (!ptt.has_limit && !measurement->as_json)
		ptt.limit = DEFAULT_LIMIT;

	int rc = measure(&err);
	pi_exit_counters_free(ptt.exit_counters);
	pi_proc_poll_clear(&ptt.poll);
	return pi_measurement_conclude(rc, &err);
}

static const struct pi_option table[] = {
	{ "event", 'e', "EVENT,...",
	  "up to " PI_QUOTE(PI_MAX_METRICS) " more metrics; `pinspect cpi --list` lists them",
	  .take = take_events },
	{ "sort", 0, "EVENT", "largest first by this (default: cpu)", .text = &ptt.sort_key },
	{ "limit", 'n', "N",
	  "at most N threads (default: " PI_QUOTE(DEFAULT_LIMIT) ", or all in JSON; 0: all)",
	  .given = &ptt.has_limit, .count = &ptt.limit },
	{ .group = pi_measurement_options },
	{ 0 },
};

const struct pi_command pi_ptt_command = {
	"ptt",
	"total the CPU time and other metrics of each thread",
	.usage = "pinspect ptt [OPTION...] (-- COMMAND [ARGUMENT...] | -p PID)",
	.description = "Totals the CPU time of each thread: of a command with all that it starts, "
		       "or of a process.",
	.examples = "pinspect ptt -- java -jar app.jar",
	.options = table,
	.syntax = PI_OPTIONS_FIRST,
	.run = run,
};
