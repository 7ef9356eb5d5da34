/* `pinspect ptt`. */
#include <math.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/measure/measurement.h"
#include "cli/read/input.h"
#include "cli/record/events.h"
#include "measure/ptt/exit_counters.h"
#include "measure/ptt/proc_poll.h"
#include "read/text/figures.h"
#include "sys/identity.h"
#include "sys/session_locks.h"

#define DEFAULT_LIMIT 40
#define TIME_WIDTH 9
#define COUNT_WIDTH 15

enum {
	OPTION_SORT = PI_OPTION_AFTER_MEASUREMENT
};

struct ptt {
	struct pi_measurement measurement;
	const char *sort_key;
	size_t sort_column;
	uint64_t limit; /* 0: all */
	bool has_limit;

	struct pi_thread_totals totals;
	struct pi_exit_counters *endings; /* or NULL */
	struct pi_proc_poll survey;	  /* there is none if it has no totals */
	struct pi_thread_totals surveyed; /* its totals, if there are endings too */
	uint64_t elapsed_ns;
};

static int print_help(void)
{
	printf("Usage: pinspect ptt [OPTION...] (-- COMMAND [ARGUMENT...] | -p PID)\n\n"
	       "Totals the CPU time of each thread: of a command with all that it starts, or of a "
	       "process.\n\n"
	       "  -e, --event EVENT,... up to %d more metrics; `pinspect cpi --list` lists them\n"
	       "      --sort EVENT      largest first by this (default: cpu)\n"
	       "  -n, --limit N         at most N threads (default: %d, or all in JSON; 0: "
	       "all)\n%s"
	       "\nExample:\n"
	       "  pinspect ptt -- java -jar app.jar\n",
	       PI_MAX_METRICS, DEFAULT_LIMIT, pi_measurement_help);
	return PI_EXIT_OK;
}

static int larger_first(const void *left, const void *right, void *context)
{
	const struct pi_thread_total *a = left, *b = right;
	size_t column = *(const size_t *)context;
	/* This wraps, and so puts what is unknown last. */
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

static size_t shown_threads(const struct ptt *ptt)
{
	return ptt->limit ? PI_MIN(ptt->limit, ptt->totals.threads.count)
			  : ptt->totals.threads.count;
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

static void print_json(const struct ptt *ptt)
{
	const struct pi_counter_plan *plan = ptt->totals.plan;
	struct pi_json json = { .out = ptt->measurement.out };
	uint64_t rest[PI_PTT_COLUMNS] = { 0 };

	pi_json_open(&json, NULL, '{');
	pi_json_number(&json, "elapsed_ns", ptt->elapsed_ns);
	pi_json_string(&json, "source", ptt->endings ? "perf_event" : "proc");
	pi_json_string(&json, "mode", pi_mode_name(plan->mode));
	pi_json_open(&json, "metrics", '[');
	for (size_t i = 1; i < plan->count; i++)
		pi_json_string(&json, NULL, plan->events[i].name);
	pi_json_close(&json, ']');
	pi_json_open(&json, "threads", '[');
	for (size_t i = 0; i < shown_threads(ptt); i++) {
		const struct pi_thread_total *thread = &ptt->totals.threads.items[i];
		pi_json_open(&json, NULL, '{');
		pi_json_signed(&json, "pid", thread->pid);
		pi_json_signed(&json, "tid", thread->tid);
		pi_json_string(&json, "name", thread->name);
		pi_json_bool(&json, "ended", thread->ended);
		put_values(&json, plan, thread->values);
	}
	pi_json_close(&json, ']');
	find_rest(&ptt->totals, rest);
	pi_json_open(&json, "unattributed", '{');
	put_values(&json, plan, rest);
	pi_json_open(&json, "total", '{');
	put_values(&json, plan, ptt->totals.all);
	pi_json_close(&json, '}');
	fputc('\n', json.out);
}

static int width_of(const struct pi_perf_event *event)
{
	return (int)PI_MAX(strlen(event->name), COUNT_WIDTH) + 1;
}

/* With NULL, the headings. */
static void print_values(const struct ptt *ptt, const uint64_t *values)
{
	const struct pi_counter_plan *plan = ptt->totals.plan;
	FILE *out = ptt->measurement.out;
	size_t cycles, instructions;

	if (!values || values[0] == PI_PTT_UNKNOWN) {
		fprintf(out, "%*s %7s", TIME_WIDTH, values ? "-" : "CPU time",
			values ? "-" : "Share");
	} else {
		pi_print_figure(out, TIME_WIDTH, pi_duration_figure(values[0]).text);
		fprintf(out, " %6.2f%%", pi_percent(values[0], ptt->totals.all[0]));
	}
	for (size_t i = 1; i < plan->count; i++)
		fprintf(out, " %*s", width_of(&plan->events[i]),
			!values			      ? plan->events[i].name
			: values[i] == PI_PTT_UNKNOWN ? "-"
						      : pi_count_figure(values[i]).text);
	if (values && !isnan(cpi_of(plan, values)))
		fprintf(out, " %7.3f", cpi_of(plan, values));
	else if (pi_plan_has_cpi(plan, &cycles, &instructions))
		fprintf(out, " %7s", values ? "-" : "CPI");
}

static void print_text(const struct ptt *ptt)
{
	const struct pi_thread_totals *totals = &ptt->totals;
	FILE *out = ptt->measurement.out;
	uint64_t rest[PI_PTT_COLUMNS] = { 0 };

	fprintf(out, "\n%s %s in %s", pi_count_figure(totals->threads.count).text,
		totals->threads.count == 1 ? "thread" : "threads",
		pi_duration_figure(ptt->elapsed_ns).text);
	if (totals->plan->count > 1 && totals->plan->mode != PI_MODE_BOTH &&
	    (ptt->endings || pi_plan_without_usage(totals->plan).count > 0))
		fprintf(out, "; counters in %s mode only", pi_mode_name(totals->plan->mode));
	fputs("\n\n", out);
	print_values(ptt, NULL);
	fprintf(out, " %8s %8s  Thread\n", "PID", "TID");
	for (size_t i = 0; i < shown_threads(ptt); i++) {
		const struct pi_thread_total *thread = &totals->threads.items[i];
		print_values(ptt, thread->values);
		fprintf(out, " %8d %8d  ", thread->pid, thread->tid);
		pi_print_safe(out, thread->name);
		fputc('\n', out);
	}
	if (shown_threads(ptt) < totals->threads.count)
		fprintf(out, "      ... %s more (-n 0 shows all)\n",
			pi_count_figure(totals->threads.count - shown_threads(ptt)).text);
	if (find_rest(totals, rest)) {
		print_values(ptt, rest);
		fprintf(out, "%20s[unattributed]\n", "");
	}
	print_values(ptt, totals->all);
	fprintf(out, "%20s[total]\n", "");
}

static int start(struct ptt *ptt, struct pi_err *err)
{
	struct pi_measurement *measurement = &ptt->measurement;
	bool is_child = measurement->command != NULL;
	struct pi_err why_not;

	ptt->totals.plan = ptt->surveyed.plan = &measurement->plan;
	if (!is_child || pi_exit_counters_new(&ptt->totals, &ptt->endings, &why_not) < 0)
		ptt->survey.totals = &ptt->totals;
	else if (measurement->plan.count > 1 && !pi_exit_counters_have_metrics(ptt->endings))
		ptt->survey.totals = &ptt->surveyed;

	int rc = pi_measurement_prepare(measurement, err);
	ptt->survey.pid = measurement->pid;
	ptt->survey.is_child = is_child;
	if (rc == 0 && ptt->survey.totals)
		rc = pi_proc_poll_look(&ptt->survey, err);
	if (rc < 0)
		return rc;
	if (is_child && !ptt->endings)
		pi_cli_message("looking at /proc instead, which misses the end of each thread: %s",
			       why_not.msg);
	else if (is_child && ptt->survey.totals)
		pi_cli_message("this kernel does not report a thread's counts at its end, so part "
			       "of the metrics stays unattributed");
	/* The mark lasts until we end. */
	pi_session_lock_take(PI_LOCK_PTT,
			     is_child ? pi_identity_of(getpid(), NULL) | PI_LOCK_DESCENDANTS
				      : measurement->identity);
	return pi_measurement_start(measurement, err);
}

static uint64_t pause_ns(const struct ptt *ptt)
{
	uint64_t survey_ns = ptt->survey.totals ? ptt->survey.pause_ns : UINT64_MAX;

	return ptt->endings ? PI_MIN(survey_ns, PI_EXIT_COUNTERS_PAUSE_NS) : survey_ns;
}

static int measure(struct ptt *ptt, struct pi_err *err)
{
	struct pi_measurement *measurement = &ptt->measurement;
	int rc = start(ptt, err);

	while (rc == 0 && pi_measurement_wait(measurement, pi_now() + pause_ns(ptt))) {
		if (ptt->survey.totals)
			rc = pi_proc_poll_look(&ptt->survey, err);
		if (rc == 0 && ptt->endings)
			rc = pi_exit_counters_drain(ptt->endings, err);
	}
	ptt->elapsed_ns = pi_now() - measurement->start_ns;
	if (rc == 0 && ptt->survey.totals)
		rc = pi_proc_poll_finish(&ptt->survey, err);
	if (rc == 0 && ptt->endings)
		rc = pi_exit_counters_finish(ptt->endings, &ptt->surveyed, err);
	if (rc < 0)
		return rc;
	if (ptt->endings)
		ptt->totals.all[0] = pi_measurement_check_coverage(measurement, ptt->totals.all[0]);
	if (ptt->totals.threads.count > 0)
		qsort_r(ptt->totals.threads.items, ptt->totals.threads.count,
			sizeof(struct pi_thread_total), larger_first, &ptt->sort_column);
	(measurement->as_json ? print_json : print_text)(ptt);
	return 0;
}

static int take_option(struct ptt *ptt, int option, char **argv)
{
	struct pi_err err;

	switch (option) {
	case 'h':
		return print_help();
	case 'n':
		ptt->has_limit = true;
		return pi_parse_count(optarg, &ptt->limit, &err) < 0
			       ? pi_cli_usage_error("ptt", "--limit: %s", err.msg)
			       : PI_PROCEED;
	case OPTION_SORT:
		ptt->sort_key = optarg;
		return PI_PROCEED;
	default:
		return pi_measurement_option(&ptt->measurement, option, argv);
	}
}

static int find_sort_column(struct ptt *ptt)
{
	const struct pi_counter_plan *plan = &ptt->measurement.plan;
	const struct pi_perf_event *event;
	struct pi_err err;

	ptt->sort_column = pi_cli_find_event(ptt->sort_key, &event, &err) == 0
				   ? pi_plan_place_of(plan, event)
				   : plan->count;
	if (ptt->sort_column < plan->count)
		return PI_PROCEED;
	return pi_cli_usage_error("ptt", "--sort: '%s' is not cpu or an event of -e",
				  ptt->sort_key);
}

int pi_cmd_ptt(int argc, char **argv)
{
	static const struct option options[] = {
		{ "sort", required_argument, NULL, OPTION_SORT },
		{ "limit", required_argument, NULL, 'n' },
		{ "help", no_argument, NULL, 'h' },
		PI_MEASUREMENT_OPTIONS,
		{ 0 },
	};
	struct ptt ptt = { .measurement = { .subcommand = "ptt",
					    .most_events = PI_PTT_COLUMNS,
					    .plan = { .events = { *PI_CPU_TIME }, .count = 1 } },
			   .sort_key = PI_CPU_TIME->name };
	struct pi_err err;
	int status = PI_PROCEED;

	for (int option; status == PI_PROCEED &&
			 (option = getopt_long(argc, argv, "+:n:h" PI_MEASUREMENT_LETTERS, options,
					       NULL)) != -1;)
		status = take_option(&ptt, option, argv);
	if (status == PI_PROCEED)
		status = find_sort_column(&ptt);
	if (status == PI_PROCEED)
		status = pi_measurement_check(&ptt.measurement, argc, argv, true);
	if (status != PI_PROCEED)
		return status;
	if (!ptt.has_limit && !ptt.measurement.as_json)
		ptt.limit = DEFAULT_LIMIT;

	int rc = measure(&ptt, &err);
	pi_exit_counters_free(ptt.endings);
	pi_proc_poll_clear(&ptt.survey);
	pi_totals_clear(&ptt.totals);
	pi_totals_clear(&ptt.surveyed);
	return pi_measurement_conclude(&ptt.measurement, rc, &err);
}
