/* `pinspect cpi`. */
#include <math.h>

#include "base/clock.h"
#include "cli/cli.h"
#include "cli/measure/measurement.h"
#include "cli/record/events.h"
#include "read/text/figures.h"
#include "sys/perf/meter.h"

#define SHORTEST_INTERVAL (10 * PI_MS)
#define WIDTH 18

static struct {
	bool each_cpu, lists, has_interval;
	uint64_t interval_ns; /* or 0 */
	struct pi_meter meter;
} cpi;

static struct pi_measurement *const measurement = &pi_measurement;

static void take_events(char *list)
{
	pi_measurement_add_events(PI_MAX_COUNTERS, list);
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

static void print_json(uint64_t elapsed_ns)
{
	const struct pi_counter_plan *plan = &measurement->plan;
	struct pi_json json = { .out = measurement->out };

	pi_json_open(&json, NULL, '{');
	pi_json_number(&json, "elapsed_ns", elapsed_ns);
	pi_json_string(&json, "mode", pi_mode_name(plan->mode));
	put_counts(&json, plan, cpi.meter.totals);
	if (cpi.each_cpu) {
		pi_json_open(&json, "cpus", '[');
		for (size_t i = 0; i < cpi.meter.parts.count; i++) {
			pi_json_open(&json, NULL, '{');
			pi_json_signed(&json, "cpu", cpi.meter.parts.items[i].cpu);
			put_counts(&json, plan, cpi.meter.parts.items[i].counts);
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

static void print_text(uint64_t elapsed_ns)
{
	static const char *const where[] = { [PI_MODE_USER] = "user mode only",
					     [PI_MODE_KERNEL] = "the kernel only",
					     [PI_MODE_BOTH] = "user mode and the kernel" };
	const struct pi_counter_plan *plan = &measurement->plan;
	FILE *out = measurement->out;

	fprintf(out, "\nCounted for %s, in %s\n", pi_duration_figure(elapsed_ns).text,
		where[plan->mode]);
	for (size_t i = 0; cpi.each_cpu && i < cpi.meter.parts.count; i++) {
		fprintf(out, "CPU %d\n", cpi.meter.parts.items[i].cpu);
		print_counts(out, plan, cpi.meter.parts.items[i].counts);
	}
	fputs(cpi.each_cpu ? "All CPUs\n" : "", out);
	print_counts(out, plan, cpi.meter.totals);
}

static int open_meter(struct pi_err *err)
{
	struct pi_counter_target child = PI_THREAD_TARGET(measurement->pid);

	child.inherit = child.from_exec = true;
	if (!cpi.each_cpu && measurement->command)
		return pi_meter_add(&cpi.meter, &measurement->plan, child, err);

	int rc = cpi.each_cpu ? pi_meter_open_cpus(&cpi.meter, &measurement->plan, err)
			      : pi_meter_open_process(&cpi.meter, &measurement->plan,
						      measurement->pid, err);
	return rc ?: pi_meter_run(&cpi.meter, true, err);
}

static int measure(struct pi_err *err)
{
	int rc = pi_measurement_prepare(err) ?: open_meter(err) ?: pi_measurement_start(err);
	uint64_t from_ns = measurement->start_ns, due_ns = from_ns, counted_ns = 0;

	for (bool goes_on = true; rc == 0 && goes_on && !ferror(measurement->out);) {
		due_ns = cpi.interval_ns ? PI_MAX(due_ns + cpi.interval_ns, from_ns) : UINT64_MAX;
		goes_on = pi_measurement_wait(due_ns);

		uint64_t now = pi_now();
		if ((rc = pi_meter_read(&cpi.meter, err)) < 0)
			break;
		(measurement->as_json ? print_json : print_text)(now - from_ns);
		fflush(measurement->out);
		counted_ns += cpi.meter.totals[0].enabled_ns;
		pi_meter_reset(&cpi.meter);
		from_ns = now;
	}
	if (rc == 0 && measurement->command && !cpi.each_cpu)
		pi_measurement_check_coverage(counted_ns);
	return rc;
}

static int run(char **command)
{
	struct pi_counter_plan *plan = &measurement->plan;
	struct pi_err err;

	if (cpi.lists && (*command || plan->count || cpi.each_cpu || cpi.has_interval ||
			  measurement->pid || measurement->path || measurement->duration_ns))
		pi_usage_error("--list goes only with --json");
	if (cpi.has_interval && cpi.interval_ns < SHORTEST_INTERVAL)
		pi_usage_error("the interval must be 10ms or more");
	if (cpi.each_cpu && measurement->pid)
		pi_usage_error("choose one of -a and -p");
	if (plan->count == 0 && !cpi.lists)
		pi_measurement_add_events(PI_MAX_COUNTERS, "cycles,instructions");
	pi_measurement_check(command, !cpi.each_cpu && !cpi.lists);
	if (cpi.lists) {
		pi_cli_list_events(measurement->as_json);
		return PI_EXIT_OK;
	}

	int rc = measure(&err);
	pi_meter_close(&cpi.meter);
	return pi_measurement_conclude(rc, &err);
}

static const struct pi_option table[] = {
	{ "event", 'e', "EVENT,...",
	  "up to " PI_QUOTE(PI_MAX_COUNTERS) " (default: cycles,instructions)",
	  .take = take_events },
	{ "list", 0, NULL, "list the events", .given = &cpi.lists },
	{ "all", 'a', NULL, "each CPU, until Ctrl-C or the end of the command",
	  .given = &cpi.each_cpu },
	{ "interval", 'i', "TIME", "print this often, and count from zero again",
	  .given = &cpi.has_interval, .duration = &cpi.interval_ns },
	{ .group = pi_measurement_options },
	{ 0 },
};

const struct pi_command pi_cpi_command = {
	"cpi",
	"count cycles per instruction, or any events",
	.usage = "pinspect cpi [OPTION...] (-- COMMAND [ARGUMENT...] | -p PID | -a)\n"
		 "pinspect cpi --list [--json]",
	.description = "Counts cycles and instructions, or other events, also in new threads and "
		       "processes.",
	.examples = "pinspect cpi -- ./app",
	.options = table,
	.syntax = PI_OPTIONS_FIRST,
	.run = run,
};
