/* `pinspect ai`. */
#include <math.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "cli/cli.h"
#include "read/text/figures.h"
#include "read/text/json.h"
#include "sys/cpu_times.h"
#include "sys/session_locks.h"

/* The kernel tells times in steps of 10 ms. */
#define SHORTEST_INTERVAL (100 * PI_MS)
#define LONGEST_INTERVAL (24 * 3600 * PI_SECOND)
#define LINES_PER_HEADING 20

static const char *const use_names[PI_CPU_USES] = { "idle", "busy", "interrupt", "steal" };

static struct {
	uint64_t interval_ns, samples; /* 0: no end */
	bool system_only, as_json;

	struct pi_cpu_times times;
	PI_VECTOR(struct pi_cpu_time) before;
	size_t lines; /* since the heading */
} ai = { .interval_ns = PI_SECOND };

/* All zeros if the CPU was offline. */
static struct pi_cpu_time growth_of(size_t cpu)
{
	struct pi_cpu_time growth = ai.times.cpus.items[cpu];

	growth.elapsed_ns -= ai.before.items[cpu].elapsed_ns;
	for (enum pi_cpu_use use = 0; use < PI_CPU_USES; use++)
		growth.ns[use] -= ai.before.items[cpu].ns[use];
	return growth;
}

static struct pi_cpu_time growth_of_all(void)
{
	struct pi_cpu_time all = { 0 };

	for (size_t cpu = 0; cpu < ai.times.cpus.count; cpu++) {
		struct pi_cpu_time growth = growth_of(cpu);
		for (enum pi_cpu_use use = 0; use < PI_CPU_USES; use++)
			all.ns[use] += growth.ns[use];
	}
	return all;
}

/* Of their sum, which the kernel's steps make a little more or less than the interval. */
static double percent(const struct pi_cpu_time *growth, enum pi_cpu_use use)
{
	uint64_t sum = 0;

	for (enum pi_cpu_use other = 0; other < PI_CPU_USES; other++)
		sum += growth->ns[other];
	return sum ? pi_percent(growth->ns[use], sum) : NAN;
}

static void put_shares(struct pi_json *json, struct pi_cpu_time growth)
{
	for (enum pi_cpu_use use = 0; use < PI_CPU_USES; use++)
		pi_json_real(json, use_names[use], percent(&growth, use), 2);
	pi_json_close(json, '}');
}

static void print_json(uint64_t elapsed_ns)
{
	struct pi_json json = { .out = stdout };

	pi_json_open(&json, NULL, '{');
	pi_json_number(&json, "time_ns", ai.times.updated_ns);
	pi_json_number(&json, "elapsed_ns", elapsed_ns);
	pi_json_bool(&json, "counts_hard_interrupts", ai.times.counts_hard_interrupts);
	pi_json_open(&json, "all", '{');
	put_shares(&json, growth_of_all());
	if (!ai.system_only) {
		pi_json_open(&json, "cpus", '[');
		for (size_t cpu = 0; cpu < ai.times.cpus.count; cpu++) {
			if (growth_of(cpu).elapsed_ns == 0)
				continue;
			pi_json_open(&json, NULL, '{');
			pi_json_number(&json, "cpu", cpu);
			put_shares(&json, growth_of(cpu));
		}
		pi_json_close(&json, ']');
	}
	pi_json_close(&json, '}');
	putchar('\n');
}

static void print_row(const char *clock, const char *cpu, struct pi_cpu_time growth)
{
	printf("%-8s %5s", clock, cpu);
	for (enum pi_cpu_use use = 0; use < PI_CPU_USES; use++) {
		if (isnan(percent(&growth, use)))
			printf(" %10s", "-");
		else
			printf(" %9.2f%%", percent(&growth, use));
	}
	putchar('\n');
	ai.lines++;
}

static void print_text(void)
{
	time_t now = time(NULL);
	struct tm fields = { 0 };
	char clock[16];

	localtime_r(&now, &fields);
	strftime(clock, sizeof(clock), "%T", &fields);
	if (ai.lines == 0 || ai.lines >= LINES_PER_HEADING) {
		printf("%s%-8s %5s %10s %10s %10s %10s\n", ai.lines ? "\n" : "", "Time", "CPU",
		       "Idle", "Busy", "Interrupt", "Steal");
		ai.lines = 0;
	}
	print_row(clock, "all", growth_of_all());
	for (size_t cpu = 0; !ai.system_only && cpu < ai.times.cpus.count; cpu++)
		if (growth_of(cpu).elapsed_ns > 0)
			print_row("", pi_count_figure(cpu).text, growth_of(cpu));
}

static int measure(struct pi_err *err)
{
	int rc = pi_cpu_times_update(&ai.times, err);
	uint64_t due_ns = ai.times.updated_ns;

	if (rc == 0 && !ai.times.counts_hard_interrupts && !ai.as_json)
		pi_cli_message("this kernel has timed no hardware interrupts (see "
			       "CONFIG_IRQ_TIME_ACCOUNTING), "
			       "so Interrupt has only soft ones, and the rest is in Busy");
	for (uint64_t done = 0; rc == 0 && (!ai.samples || done < ai.samples) && !ferror(stdout);
	     done++) {
		uint64_t from_ns = ai.times.updated_ns;
		/* After we were stopped, the samples that were missed are not made up for. */
		due_ns =
			(from_ns - due_ns > ai.interval_ns / 2 ? from_ns : due_ns) + ai.interval_ns;

		struct timespec due = pi_deadline(due_ns);
		while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL) == EINTR)
			;
		if ((rc = pi_cpu_times_update(&ai.times, err)) < 0)
			break;
		if (!pi_vector_extend(&ai.before, ai.times.cpus.count))
			return pi_fail(err, ENOMEM, "out of memory");
		if (ai.as_json)
			print_json(ai.times.updated_ns - from_ns);
		else
			print_text();
		fflush(stdout);
		memcpy(ai.before.items, ai.times.cpus.items,
		       ai.times.cpus.count * sizeof(struct pi_cpu_time));
	}
	return rc;
}

static void take_arguments(char **words)
{
	char seconds[64];
	struct pi_err err, ignored;

	if (words[0] && words[1] && words[2])
		pi_usage_error("unexpected argument '%s'", words[2]);
	if (words[0]) {
		bool is_bare =
			!words[0][strspn(words[0], "0123456789. ")] &&
			snprintf(seconds, sizeof(seconds), "%ss", words[0]) < (int)sizeof(seconds);
		if ((!is_bare || pi_parse_duration(seconds, &ai.interval_ns, &ignored) < 0) &&
		    pi_parse_duration(words[0], &ai.interval_ns, &err) < 0)
			pi_usage_error("bad interval: %s", err.msg);
		if (ai.interval_ns < SHORTEST_INTERVAL || ai.interval_ns > LONGEST_INTERVAL)
			pi_usage_error("the interval '%s' is not between 100ms and 24h", words[0]);
	}
	if (words[0] && words[1] &&
	    (pi_parse_count(words[1], &ai.samples, &err) < 0 || ai.samples == 0))
		pi_usage_error("'%s' is not a number of samples", words[1]);
}

static int run(char **words)
{
	struct pi_err err;

	take_arguments(words);
	pi_session_lock_take(PI_LOCK_AI, 0);
	return pi_cli_status(measure(&err), &err);
}

static const struct pi_option table[] = {
	{ "system", 's', NULL, "only the mean of all CPUs", .given = &ai.system_only },
	{ "json", 0, NULL, "print a line of JSON for each sample", .given = &ai.as_json },
	{ 0 },
};

const struct pi_command pi_ai_command = {
	"ai",
	"show how idle and how busy each CPU is",
	.usage = "pinspect ai [OPTION...] [INTERVAL [SAMPLES]]",
	.description = "Shows how much of each interval the CPUs were idle, busy, in interrupts, "
		       "or stolen by a hypervisor. INTERVAL is in seconds unless it has a unit "
		       "(default: 1). Without SAMPLES it goes on until Ctrl-C.",
	.examples = "pinspect ai 1 10",
	.options = table,
	.run = run,
};
