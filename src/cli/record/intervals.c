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

struct pi_planned_event pi_record_find_event(const char *name)
{
	struct pi_planned_event planned;
	const struct pi_perf_event *event;
	struct pi_err err;

	if (pi_planned_event_named(name, &planned))
		return planned;
	if (pi_cli_find_event(name, &event, &err) < 0)
		pi_usage_error("%s; --help lists the other events", err.msg);
	if (event->config1)
		pi_usage_error("%s can be counted, but not sampled", name);
	return pi_planned_perf_event(event);
}

static void parse_interval(struct pi_interval *interval, const char *text)
{
	struct pi_err err, not_a_count;
	uint64_t value;

	/* "1M" is a million events; nobody samples once a minute. */
	if (pi_parse_count(text, &value, &not_a_count) == 0) {
		interval->count = value;
		if (value == 0 || value > LARGEST_COUNT)
			pi_usage_error("the interval '%s' is out of range", text);
		return;
	}
	if (pi_parse_duration(text, &value, &err) < 0)
		pi_usage_error("bad interval: %s", err.msg);
	if (value < SHORTEST_INTERVAL || value > LONGEST_INTERVAL)
		pi_usage_error("the interval '%s' is not between 100us and 1h", text);
	interval->time_ns = value;
}

void pi_intervals_add(struct pi_intervals *intervals, char *text)
{
	struct pi_interval *interval = &intervals->any;

	if (strchr(text, '=')) {
		if (intervals->named_count == PI_COUNT(intervals->named))
			pi_usage_error("too many intervals");
		interval = &intervals->named[intervals->named_count++];
		interval->event = pi_record_find_event(trim(strsep(&text, "="))).name;
	}
	parse_interval(interval, text);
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

static void apply_interval(struct pi_plan *plan, const struct pi_interval *interval)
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
		pi_usage_error("%s is not sampled, so it has no interval",
			       interval->event ?: plan->events[0].name);
	if (interval->count && !count_used)
		pi_usage_error("the interval of %s needs a unit, as in 1ms or 500us", name);
	if (interval->time_ns && !time_used)
		pi_usage_error("the interval of %s is a count, not a time", name);
}

void pi_intervals_apply(const struct pi_intervals *intervals, struct pi_plan *plan)
{
	apply_interval(plan, &intervals->any);
	for (size_t i = 0; i < intervals->named_count; i++)
		apply_interval(plan, &intervals->named[i]);
}
