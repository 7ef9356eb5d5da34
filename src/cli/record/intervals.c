#include "cli/record/intervals.h"

#include <ctype.h>
#include <string.h>

#include "base/quantity.h"
#include "cli/cli.h"
#include "cli/record/events.h"

#define SHORTEST_INTERVAL (100 * PI_US)
#define LONGEST_INTERVAL (3600 * PI_SECOND)
#define LARGEST_COUNT UINT64_C(1000000000000)

static char *trim(char *text)
{
	char *end = text + strlen(text);

	while (end > text && isspace((unsigned char)end[-1]))
		*--end = '\0';
	return text + strspn(text, " \t");
}

int pi_record_find_event(const char *name, struct pi_planned_event *planned)
{
	const struct pi_perf_event *event;
	struct pi_err err;

	if (pi_planned_event_named(name, planned))
		return PI_EXIT_OK;
	if (pi_cli_find_event(name, &event, &err) < 0)
		return pi_cli_usage_error("record", "%s", err.msg);
	if (event->config1)
		return pi_cli_usage_error("record", "%s can be counted, but not sampled", name);
	*planned = pi_planned_perf_event(event);
	return PI_EXIT_OK;
}

static int parse_interval(struct pi_interval *interval, const char *text)
{
	struct pi_err err, not_a_count;
	uint64_t value;

	/* "1M" is a million events; nobody samples once a minute. */
	if (pi_parse_count(text, &value, &not_a_count) == 0) {
		interval->count = value;
		if (value == 0 || value > LARGEST_COUNT)
			return pi_cli_usage_error("record", "the interval '%s' is out of range",
						  text);
		return PI_EXIT_OK;
	}
	if (pi_parse_duration(text, &value, &err) < 0)
		return pi_cli_usage_error("record", "bad interval: %s", err.msg);
	if (value < SHORTEST_INTERVAL || value > LONGEST_INTERVAL)
		return pi_cli_usage_error("record", "the interval '%s' is not between 100us and 1h",
					  text);
	interval->time_ns = value;
	return PI_EXIT_OK;
}

int pi_intervals_add(struct pi_intervals *intervals, char *text)
{
	struct pi_planned_event planned;
	char *equals = strchr(text, '=');

	if (!equals)
		return parse_interval(&intervals->any, text);
	*equals = '\0';
	if (pi_record_find_event(trim(text), &planned) != PI_EXIT_OK)
		return PI_EXIT_USAGE;
	if (intervals->named_count == PI_COUNT(intervals->named))
		return pi_cli_usage_error("record", "too many intervals");

	struct pi_interval *interval = &intervals->named[intervals->named_count++];
	interval->event = planned.name;
	return parse_interval(interval, equals + 1);
}

/* An interval without an event's name goes to cpu if that is recorded, not to wall or lock. */
static bool is_meant(const struct pi_plan *plan, const struct pi_planned_event *planned,
		     const struct pi_interval *interval)
{
	if (interval->event)
		return strcmp(interval->event, planned->name) == 0;
	if (planned->source->unit == PI_UNIT_WAIT_NS)
		return pi_plan_users_of(plan, PI_CPU_TIME) == 0;
	return planned->source != &pi_wall_source || pi_plan_users_of(plan, PI_CPU_TIME) == 1;
}

static int apply_interval(struct pi_plan *plan, const struct pi_interval *interval)
{
	const char *name = NULL;
	bool time_used = false, count_used = false;

	for (size_t i = 0; i < plan->count; i++) {
		struct pi_planned_event *planned = &plan->events[i];
		if (!planned->interval || !is_meant(plan, planned, interval))
			continue;
		bool is_time =
			planned->event == PI_CPU_TIME || planned->source->unit == PI_UNIT_WAIT_NS;
		planned->interval =
			(is_time ? interval->time_ns : interval->count) ?: planned->interval;
		*(is_time ? &time_used : &count_used) = true;
		name = name ?: planned->name;
	}
	if (!name && (interval->time_ns || interval->count))
		return pi_cli_usage_error("record", "%s is not sampled, so it has no interval",
					  interval->event ?: plan->events[0].name);
	if (interval->count && !count_used)
		return pi_cli_usage_error(
			"record", "the interval of %s needs a unit, as in 1ms or 500us", name);
	if (interval->time_ns && !time_used)
		return pi_cli_usage_error("record", "the interval of %s is a count, not a time",
					  name);
	return PI_EXIT_OK;
}

int pi_intervals_apply(const struct pi_intervals *intervals, struct pi_plan *plan)
{
	int status = apply_interval(plan, &intervals->any);

	for (size_t i = 0; i < intervals->named_count && status == PI_EXIT_OK; i++)
		status = apply_interval(plan, &intervals->named[i]);
	return status;
}
