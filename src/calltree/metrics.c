#include "calltree/metrics.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/ticks.h"

#define MOST_DIGITS 18
#define BLANKS " \t\r"

/* Costs are stored as whole thousandths, since a JVM sets the locale's decimal point. */
#define COST_UNIT 1000
#define LARGEST_COST UINT64_C(1000000000000)

static const char *const kinds[PI_METRIC_KINDS] = { "PTT_INSTS", "PTT_CYCLES", "RAW_CYCLES",
						    "LAT_CYCLES", "CPI" };
static const char *const scales[] = { "", "NSEC", "USEC", "MSEC", "SEC" };
static const char *const source_names[PI_SOURCES] = { "ticks", "cpu_ns", "instructions", "cycles" };

/* The index of the name, or `count`. */
static size_t find_name(const char *const *names, size_t count, const char *name)
{
	size_t i = 0;

	while (i < count && strcasecmp(names[i], name) != 0)
		i++;
	return i;
}

static char *trim(char *text)
{
	text += strspn(text, BLANKS);
	for (char *end = text + strlen(text); end > text && strchr(BLANKS, end[-1]);)
		*--end = '\0';
	return text;
}

static int parse_suffix(struct pi_call_metric *metric, const char *suffix, struct pi_err *err)
{
	size_t scale = find_name(scales, PI_COUNT(scales), suffix);
	char *end;
	long digits = strtol(suffix, &end, 10);

	if (scale > 0 && scale < PI_COUNT(scales)) {
		metric->scale = (uint8_t)scale;
		return strstr(kinds[metric->kind], "_CYCLES")
			       ? 0
			       : pi_fail(err, EINVAL, "%s is no time, so it cannot be in %s",
					 kinds[metric->kind], scales[scale]);
	}
	if (end == suffix || *end || digits < 0 || digits > MOST_DIGITS)
		return pi_fail(
			err, EINVAL,
			"':%s' is not :SEC, :MSEC, :USEC, :NSEC or a number of digits up to %d",
			suffix, MOST_DIGITS);
	metric->digits = (uint8_t)digits;
	return 0;
}

static int parse_metric(struct pi_call_metrics *metrics, char *text, struct pi_err *err)
{
	const char *name = trim(strsep(&text, ":"));
	struct pi_call_metric metric = { .kind = (uint8_t)find_name(kinds, PI_METRIC_KINDS, name) };

	if (metric.kind == PI_METRIC_KINDS)
		return pi_fail(err, EINVAL,
			       "unknown metric '%s'; there are PTT_INSTS, PTT_CYCLES, RAW_CYCLES, "
			       "LAT_CYCLES and CPI",
			       name);
	while (text)
		if (parse_suffix(&metric, trim(strsep(&text, ":")), err) < 0)
			return -EINVAL;
	for (size_t i = 0; i < metrics->count; i++)
		if (memcmp(&metrics->items[i], &metric, sizeof(metric)) == 0)
			return 0;
	if (metrics->count == PI_MAX_CALL_METRICS)
		return pi_fail(err, E2BIG, "there can be at most %d metrics", PI_MAX_CALL_METRICS);
	metrics->items[metrics->count++] = metric;
	return 0;
}

int pi_call_metrics_parse(struct pi_call_metrics *metrics, const char *text, struct pi_err *err)
{
	PI_CLEANUP(free) char *copy = strdup(text + (text[0] == '+'));
	int rc = copy ? 0 : pi_fail(err, ENOMEM, "out of memory");

	for (char *rest = copy; rest && rc == 0;)
		rc = parse_metric(metrics, strsep(&rest, "+"), err);
	return rc;
}

void pi_call_metric_name(struct pi_call_metric metric, char text[PI_METRIC_TEXT_SIZE])
{
	text = stpcpy(text, kinds[metric.kind]);
	if (metric.scale)
		text = stpcpy(stpcpy(text, ":"), scales[metric.scale]);
	if (metric.digits)
		sprintf(text, ":%u", metric.digits);
}

void pi_call_metrics_format(const struct pi_call_metrics *metrics,
			    char text[PI_MAX_CALL_METRICS * PI_METRIC_TEXT_SIZE])
{
	*text = '\0';
	for (size_t i = 0; i < metrics->count; i++) {
		text = stpcpy(text + strlen(text), i > 0 ? "+" : "");
		pi_call_metric_name(metrics->items[i], text);
	}
}

unsigned pi_call_metric_sources(struct pi_call_metric metric, unsigned available)
{
	switch (metric.kind) {
	case PI_PTT_INSTS:
		return PI_FROM(INSTRUCTIONS);
	case PI_PTT_CYCLES:
		return (metric.scale ? 0 : available & PI_FROM(CYCLES)) ?: PI_FROM(CPU_NS);
	case PI_RAW_CYCLES:
		return PI_FROM(TICKS);
	case PI_LAT_CYCLES:
		return PI_FROM(TICKS) | PI_FROM(CPU_NS);
	default:
		return PI_FROM(CYCLES) | PI_FROM(INSTRUCTIONS);
	}
}

const char *pi_call_metric_meaning(const struct pi_call_setup *setup, struct pi_call_metric metric)
{
	static const char *const meanings[PI_METRIC_KINDS] = {
		"Instructions completed by the thread", "Time of the thread on a CPU",
		"Time by the clock", "Time of the thread off a CPU", "Cycles per instruction"
	};

	return pi_call_metric_sources(metric, setup->sources) == PI_FROM(CYCLES)
		       ? "Cycles of the core, while it ran the thread"
		       : meanings[metric.kind];
}

static uint64_t in_ticks(const struct pi_call_setup *setup, uint64_t ns)
{
	return (uint64_t)(((unsigned __int128)ns << PI_TICK_SCALE_SHIFT) / setup->tick_scale);
}

static uint64_t in_ns(const struct pi_call_setup *setup, uint64_t ticks)
{
	return (uint64_t)((unsigned __int128)ticks * setup->tick_scale >> PI_TICK_SCALE_SHIFT);
}

/* Times are in nanoseconds if the metric has a scale, else in ticks. */
static uint64_t base_value(const struct pi_call_setup *setup, struct pi_call_metric metric,
			   const uint64_t amounts[PI_SOURCES])
{
	uint64_t wall = amounts[PI_SOURCE_TICKS], cpu = amounts[PI_SOURCE_CPU_NS];
	uint64_t instructions = amounts[PI_SOURCE_INSTRUCTIONS], cycles = amounts[PI_SOURCE_CYCLES];

	if (metric.scale)
		wall = in_ns(setup, wall);
	else
		cpu = in_ticks(setup, cpu);
	switch (metric.kind) {
	case PI_PTT_INSTS:
		return instructions;
	case PI_PTT_CYCLES:
		return !metric.scale && setup->sources & PI_FROM(CYCLES) ? cycles : cpu;
	case PI_RAW_CYCLES:
		return wall;
	case PI_LAT_CYCLES:
		return wall - PI_MIN(wall, cpu);
	default:
		return instructions ? (uint64_t)((unsigned __int128)cycles * 1000 / instructions)
				    : 0;
	}
}

uint64_t pi_call_metric_value(const struct pi_call_setup *setup, struct pi_call_metric metric,
			      const uint64_t amounts[PI_SOURCES])
{
	uint64_t value = base_value(setup, metric, amounts);

	for (int i = metric.digits + (metric.scale ? 3 * (metric.scale - 1) : 0); i > 0; i--)
		value /= 10;
	return value;
}

void pi_probe_costs_format(const struct pi_probe_cost costs[PI_SOURCES],
			   char text[PI_COSTS_TEXT_SIZE])
{
	*text = '\0';
	for (int i = 0; i < PI_SOURCES; i++)
		if (costs[i].calls)
			text += sprintf(
				text, "%s %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", source_names[i],
				(uint64_t)(costs[i].inner * COST_UNIT + 0.5),
				(uint64_t)(costs[i].outer * COST_UNIT + 0.5), costs[i].calls);
}

static bool parse_cost(struct pi_probe_cost costs[PI_SOURCES], char *line)
{
	char *rest;
	size_t source = find_name(source_names, PI_SOURCES, strtok_r(line, BLANKS, &rest));
	uint64_t numbers[3];

	for (size_t i = 0; i < PI_COUNT(numbers); i++) {
		char *word = strtok_r(NULL, BLANKS, &rest);
		if (!word || word[strspn(word, "0123456789")] ||
		    (numbers[i] = strtoull(word, NULL, 10)) > LARGEST_COST)
			return false;
	}
	if (source == PI_SOURCES || strtok_r(NULL, BLANKS, &rest))
		return false;
	costs[source] = (struct pi_probe_cost){ (double)numbers[0] / COST_UNIT,
						(double)numbers[1] / COST_UNIT, numbers[2] };
	return true;
}

int pi_probe_costs_parse(struct pi_probe_cost costs[PI_SOURCES], const char *text,
			 struct pi_err *err)
{
	PI_CLEANUP(free) char *copy = strdup(text);
	char *rest = copy;

	if (!copy)
		return pi_fail(err, ENOMEM, "out of memory");
	for (unsigned number = 1; rest; number++) {
		char *line = trim(strsep(&rest, "\n"));
		if (line[0] && line[0] != '#' && !parse_cost(costs, line))
			return pi_fail(err, EBADMSG, "line %u is not a source and three numbers",
				       number);
	}
	return 0;
}
