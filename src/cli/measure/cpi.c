/* `pinspect cpi`. */
#include <math.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "cli/cli.h"
#include "cli/measure/measurement.h"
#include "cli/read/input.h"
#include "cli/record/events.h"
#include "read/text/figures.h"
#include "sys/perf/meter.h"

#define SHORTEST_INTERVAL (10 * PI_MS)
#define WIDTH 18

enum {
	OPTION_LIST = PI_OPTION_AFTER_MEASUREMENT
};

struct cpi {
	struct pi_measurement measurement;
	bool each_cpu, lists;
	uint64_t interval_ns; /* or 0 */
	struct pi_meter meter;
};

static int print_help(void)
{
	printf("Usage: pinspect cpi [OPTION...] (-- COMMAND [ARGUMENT...] | -p PID | -a)\n"
	       "       pinspect cpi --list [--json]\n\n"
	       "Counts cycles and instructions, or other events, also in new threads and "
	       "processes.\n\n"
	       "  -e, --event EVENT,... up to %d (default: cycles,instructions)\n"
	       "      --list            list the events\n"
	       "  -a, --all             each CPU, until Ctrl-C or the end of the command\n"
	       "  -i, --interval TIME   print this often, and count from zero again\n%s"
	       "\nExample:\n"
	       "  pinspect cpi -- ./app\n",
	       PI_MAX_COUNTERS, pi_measurement_help);
	return PI_EXIT_OK;
}

static double cpi_of(const struct pi_counter_plan *plan, const struct pi_count *counts)
{
	size_t cycles, instructions;

	if (!pi_plan_has_cpi(plan, &cycles, &instructions) || pi_count_is_missing(counts[cycles]) ||
	    counts[instructions].raw == 0)
		return NAN;
	return (double)pi_count_scaled(counts[cycles]) /
	       (double)pi_count_scaled(counts[instructions]);
}

static void put_counts(struct pi_json *json, const struct pi_counter_plan *plan,
		       const struct pi_count *counts)
{
	pi_json_real(json, "cpi", cpi_of(plan, counts), 6);
	pi_json_open(json, "events", '[');
	for (size_t i = 0; i < plan->count; i++) {
		pi_json_open(json, NULL, '{');
		pi_json_string(json, "name", plan->events[i].name);
		if (pi_count_is_missing(counts[i]))
			pi_json_null(json, "count");
		else
			pi_json_number(json, "count", pi_count_scaled(counts[i]));
		pi_json_number(json, "raw", counts[i].raw);
		pi_json_number(json, "enabled_ns", counts[i].enabled_ns);
		pi_json_number(json, "running_ns", counts[i].running_ns);
		pi_json_close(json, '}');
	}
	pi_json_close(json, ']');
}

static void print_json(const struct cpi *cpi, uint64_t elapsed_ns)
{
	const struct pi_counter_plan *plan = &cpi->measurement.plan;
	struct pi_json json = { .out = cpi->measurement.out };

	pi_json_open(&json, NULL, '{');
	pi_json_number(&json, "elapsed_ns", elapsed_ns);
	pi_json_string(&json, "mode", pi_mode_name(plan->mode));
	put_counts(&json, plan, cpi->meter.totals);
	if (cpi->each_cpu) {
		pi_json_open(&json, "cpus", '[');
		for (size_t i = 0; i < cpi->meter.parts.count; i++) {
			pi_json_open(&json, NULL, '{');
			pi_json_signed(&json, "cpu", cpi->meter.parts.items[i].cpu);
			put_counts(&json, plan, cpi->meter.parts.items[i].counts);
			pi_json_close(&json, '}');
		}
		pi_json_close(&json, ']');
	}
	pi_json_close(&json, '}');
	fputc('\n', json.out);
}

static void print_counts(FILE *out, const struct pi_counter_plan *plan,
			 const struct pi_count *counts)
{
	size_t cycles, instructions;

	for (size_t i = 0; i < plan->count; i++) {
		const struct pi_perf_event *event = &plan->events[i];
		bool is_time = pi_event_is_software(event, PERF_COUNT_SW_CPU_CLOCK);
		uint64_t count = pi_count_scaled(counts[i]);
		pi_print_figure(
			out, WIDTH,
			pi_count_is_missing(counts[i])
				? "not counted"
				: (is_time ? pi_duration_figure : pi_count_figure)(count).text);
		fprintf(out, "  %s", event->name);
		if (pi_count_is_missing(counts[i]))
			fputs("  (it never got a counter)", out);
		else if (counts[i].running_ns < counts[i].enabled_ns)
			fprintf(out, "  (scaled up from %.1f%% of the time)",
				pi_percent(counts[i].running_ns, counts[i].enabled_ns));
		fputc('\n', out);
	}
	if (!isnan(cpi_of(plan, counts)))
		fprintf(out, "%*.3f  cycles per instruction\n", WIDTH, cpi_of(plan, counts));
	else if (pi_plan_has_cpi(plan, &cycles, &instructions))
		fprintf(out, "%*s  cycles per instruction\n", WIDTH, "-");
}

static void print_text(const struct cpi *cpi, uint64_t elapsed_ns)
{
	static const char *const where[] = { [PI_MODE_USER] = "user mode only",
					     [PI_MODE_KERNEL] = "the kernel only",
					     [PI_MODE_BOTH] = "user mode and the kernel" };
	const struct pi_counter_plan *plan = &cpi->measurement.plan;
	FILE *out = cpi->measurement.out;

	fprintf(out, "\nCounted for %s, in %s\n", pi_duration_figure(elapsed_ns).text,
		where[plan->mode]);
	for (size_t i = 0; cpi->each_cpu && i < cpi->meter.parts.count; i++) {
		fprintf(out, "CPU %d\n", cpi->meter.parts.items[i].cpu);
		print_counts(out, plan, cpi->meter.parts.items[i].counts);
	}
	fputs(cpi->each_cpu ? "All CPUs\n" : "", out);
	print_counts(out, plan, cpi->meter.totals);
}

static int open_meter(struct cpi *cpi, struct pi_err *err)
{
	const struct pi_measurement *measurement = &cpi->measurement;
	struct pi_counter_target child = PI_THREAD_TARGET(measurement->pid);

	child.inherit = child.from_exec = true;
	if (!cpi->each_cpu && measurement->command)
		return pi_meter_add(&cpi->meter, &measurement->plan, child, err);

	int rc = cpi->each_cpu ? pi_meter_open_cpus(&cpi->meter, &measurement->plan, err)
			       : pi_meter_open_process(&cpi->meter, &measurement->plan,
						       measurement->pid, err);
	return rc ?: pi_meter_run(&cpi->meter, true, err);
}

static int measure(struct cpi *cpi, struct pi_err *err)
{
	struct pi_measurement *measurement = &cpi->measurement;
	int rc = pi_measurement_prepare(measurement, err) ?: open_meter(cpi, err) ?: pi_measurement_start(measurement, err);
	uint64_t from_ns = measurement->start_ns, due_ns = from_ns, counted_ns = 0;

	for (bool goes_on = true; rc == 0 && goes_on && !ferror(measurement->out);) {
		due_ns = cpi->interval_ns ? PI_MAX(due_ns + cpi->interval_ns, from_ns) : UINT64_MAX;
		goes_on = pi_measurement_wait(measurement, due_ns);

		uint64_t now = pi_now();
		if ((rc = pi_meter_read(&cpi->meter, err)) < 0)
			break;
		(measurement->as_json ? print_json : print_text)(cpi, now - from_ns);
		fflush(measurement->out);
		counted_ns += cpi->meter.totals[0].enabled_ns;
		pi_meter_reset(&cpi->meter);
		from_ns = now;
	}
	if (rc == 0 && measurement->command && !cpi->each_cpu)
		pi_measurement_check_coverage(measurement, counted_ns);
	return rc;
}

static int take_option(struct cpi *cpi, int option, char **argv)
{
	struct pi_err err;

	switch (option) {
	case 'h':
		return print_help();
	case 'a':
		cpi->each_cpu = true;
		return PI_PROCEED;
	case OPTION_LIST:
		cpi->lists = true;
		return PI_PROCEED;
	case 'i':
		if (pi_parse_duration(optarg, &cpi->interval_ns, &err) < 0)
			return pi_cli_usage_error("cpi", "bad interval: %s", err.msg);
		return cpi->interval_ns < SHORTEST_INTERVAL
			       ? pi_cli_usage_error("cpi", "the interval must be 10ms or more")
			       : PI_PROCEED;
	default:
		return pi_measurement_option(&cpi->measurement, option, argv);
	}
}

int pi_cmd_cpi(int argc, char **argv)
{
	static const struct option options[] = {
		{ "all", no_argument, NULL, 'a' },
		{ "interval", required_argument, NULL, 'i' },
		{ "list", no_argument, NULL, OPTION_LIST },
		{ "help", no_argument, NULL, 'h' },
		PI_MEASUREMENT_OPTIONS,
		{ 0 },
	};
	struct cpi cpi = { .measurement = { .subcommand = "cpi", .most_events = PI_MAX_COUNTERS } };
	struct pi_measurement *measurement = &cpi.measurement;
	struct pi_counter_plan *plan = &measurement->plan;
	struct pi_err err;
	int status = PI_PROCEED;

	for (int option; status == PI_PROCEED &&
			 (option = getopt_long(argc, argv, "+:ai:h" PI_MEASUREMENT_LETTERS, options,
					       NULL)) != -1;)
		status = take_option(&cpi, option, argv);
	if (status != PI_PROCEED)
		return status;
	if (cpi.lists && argc > 2 + measurement->as_json)
		return pi_cli_usage_error("cpi", "--list goes only with --json");
	if (cpi.lists) {
		pi_cli_list_events(measurement->as_json);
		return PI_EXIT_OK;
	}
	if (cpi.each_cpu && measurement->pid)
		return pi_cli_usage_error("cpi", "choose one of -a and -p");
	if (plan->count == 0) {
		plan->events[plan->count++] = *pi_perf_event_named("cycles");
		plan->events[plan->count++] = *pi_perf_event_named("instructions");
	}
	status = pi_measurement_check(measurement, argc, argv, !cpi.each_cpu);
	if (status != PI_PROCEED)
		return status;

	int rc = measure(&cpi, &err);
	pi_meter_close(&cpi.meter);
	return pi_measurement_conclude(measurement, rc, &err);
}
