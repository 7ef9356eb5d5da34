#include "cli/record/events.h"

#include <stdio.h>
#include <strings.h>

#include "cli/record/pfm.h"
#include "read/text/json.h"
#include "sys/perf/counters.h"

#define MOST_EVENTS 64

static struct {
	char name[256];
	struct pi_perf_event event;
} known[MOST_EVENTS];
static size_t known_count;

static int parse(const char *name, struct pi_perf_event *event, struct pi_err *err)
{
	struct pi_event_code code;

	if (pi_event_parse(name, event, err) == 0)
		return 0;

	int rc = pi_pfm_encode(name, &code, err);
	if (rc == 0)
		*event = (struct pi_perf_event){ .name = name,
						 .type = code.type,
						 .config = code.config,
						 .config1 = code.config1,
						 .interval = PI_OTHER_EVENT_INTERVAL };
	return rc;
}

int pi_cli_find_event(const char *name, const struct pi_perf_event **event, struct pi_err *err)
{
	*event = pi_perf_event_named(name);
	for (size_t i = 0; !*event && i < known_count; i++)
		if (strcasecmp(name, known[i].name) == 0)
			*event = &known[i].event;
	if (*event)
		return 0;
	if (known_count == MOST_EVENTS)
		return pi_fail(err, E2BIG, "too many events");

	__auto_type entry = &known[known_count];
	if (snprintf(entry->name, sizeof(entry->name), "%s", name) >= (int)sizeof(entry->name))
		return pi_fail(err, EINVAL, "unknown event '%.40s...'; the name is too long", name);

	int rc = parse(entry->name, &entry->event, err);
	if (rc == 0)
		*event = &known[known_count++].event;
	return rc;
}

static bool can_count(const struct pi_perf_event *event, struct pi_err *why_not)
{
	struct pi_counter_plan plan = { .events = { *event }, .count = 1 };
	struct pi_counters counters;

	pi_counter_plan_decide(&plan);
	int rc = pi_counters_open(&counters, &plan, PI_THREAD_TARGET(0), why_not);
	pi_counters_close(&counters);
	return rc == 0;
}

static void print_model_event(void *context, const char *name, const char *description)
{
	struct pi_json *json = context;

	if (!json) {
		printf("  %s\n      %s\n", name, description);
		return;
	}
	pi_json_open(json, NULL, '{');
	pi_json_string(json, "name", name);
	pi_json_string(json, "description", description);
	pi_json_close(json, '}');
}

static void list_as_json(void)
{
	struct pi_json json = { .out = stdout };
	const struct pi_perf_event *event;
	struct pi_err why_not;

	pi_json_open(&json, NULL, '{');
	pi_json_open(&json, "generic", '[');
	for (size_t i = 0; (event = pi_generic_event(i)); i++) {
		bool works = can_count(event, &why_not);
		pi_json_open(&json, NULL, '{');
		pi_json_string(&json, "name", event->name);
		pi_json_bool(&json, "available", works);
		if (!works)
			pi_json_string(&json, "reason", why_not.msg);
		pi_json_close(&json, '}');
	}
	pi_json_close(&json, ']');
	pi_json_open(&json, "model", '[');
	pi_pfm_each(print_model_event, &json);
	pi_json_close(&json, ']');
	pi_json_close(&json, '}');
	putchar('\n');
}

void pi_cli_list_events(bool as_json)
{
	const struct pi_perf_event *event;
	struct pi_err why_not;

	if (as_json) {
		list_as_json();
		return;
	}
	puts("Generic events:");
	for (size_t i = 0; (event = pi_generic_event(i)); i++)
		printf(can_count(event, &why_not) ? "  %s\n" : "  %-26s unavailable\n",
		       event->name);
	puts("\nA raw code is r and a hexadecimal number, as in r01c2.\n");
	if (!can_count(pi_perf_event_named("cycles"), &why_not))
		printf("Hardware events are unavailable: %s.\n\n", why_not.msg);
	puts("This CPU model's own events, as far as libpfm4 knows it; PMU:: may be left out:");
	pi_pfm_each(print_model_event, NULL);
}
