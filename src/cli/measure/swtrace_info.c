/* `pinspect swtrace info`. */
#include <inttypes.h>
#include <perfutil.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/measure/swtrace.h"
#include "measure/swtrace/control.h"
#include "protocol/swtrace/recorder_process.h"
#include "protocol/swtrace/tally.h"
#include "read/text/json.h"
#include "record/sources/swtrace/system_majors.h"
#include "sys/perf/event.h"

static const char *const state_names[PI_SWTRACE_STATES] = { "uninitialized", "off", "on",
							    "suspended" };

struct facts {
	struct pi_swtrace_settings settings;
	uint64_t hooks, dropped, overwritten;
	struct pi_system_tally system;
	struct pi_err failure; /* the recorder's, or "" */
};

static int gather(struct facts *facts, struct pi_err *err)
{
	PI_CLEANUP(pi_swtrace_unlock) struct pi_swtrace facility = PI_SWTRACE_UNLOCKED;
	int rc = pi_swtrace_lock(&facility, err);

	if (rc < 0)
		return rc == -PI_NOT_INITIALIZED ? 0 : rc;
	facts->settings = facility.settings;
	facts->system = pi_system_tally_read(facility.dir);
	if (!pi_swtrace_has_recorder(facility.dir))
		pi_swtrace_recorder_error(facility.dir, &facts->failure);

	PI_CLEANUP(pi_hook_pool_unmap)
	struct pi_hook_pool pool = { .generation = facts->settings.generation };
	rc = pi_hook_pool_map(&pool, facility.dir, err);
	if (rc < 0)
		return rc;
	facts->hooks = pi_hook_pool_hooks(&pool);
	facts->dropped = pi_hook_pool_drops(&pool);
	facts->overwritten = pool.header->overwritten;
	return 0;
}

/* NULL if it works. */
static const char *why_not(const struct facts *facts, int major, struct pi_err *err)
{
	return pi_system_major_probe(major, &facts->settings, err) < 0 ? err->msg : NULL;
}

static bool has_metric(unsigned flags, const struct pi_named_code *metric)
{
	return flags & (unsigned)metric->code * PI_HOOK_CPU_NS;
}

/* Runs of majors with the same flags, as in "2-9 200 (cpu-time)". */
static void print_majors(const uint8_t *majors)
{
	bool any = false;

	fputs("Enabled  ", stdout);
	for (int first = PI_FIRST_MAJOR, last; first < PI_MAJORS; first = last + 1) {
		for (last = first; last + 1 < PI_MAJORS && majors[last + 1] == majors[first];)
			last++;
		if (!majors[first])
			continue;
		any = true;
		printf(last > first ? " %d-%d" : " %d", first, last);

		const char *before = " (";
		for (const struct pi_named_code *metric = pi_swtrace_metric_names; metric->name;
		     metric++) {
			if (has_metric(majors[first], metric)) {
				printf("%s%s", before, metric->name);
				before = ", ";
			}
		}
		fputs(*before == ',' ? ")" : "", stdout);
	}
	puts(any ? "" : " none");
}

static void print_line(const char *label, const char *before, const char *text)
{
	if (!*text)
		return;
	printf("%-9s %s", label, before);
	pi_print_safe(stdout, text);
	putchar('\n');
}

static void print_settings(const struct facts *facts)
{
	const struct pi_swtrace_settings *settings = &facts->settings;
	const struct pi_tprof_tick *tick = &settings->tick;

	printf("Buffer    %" PRIu64 " KB, in %s mode\n", settings->size >> 10,
	       pi_swtrace_mode_names[settings->mode].name);
	print_line("File", "", settings->captured ? "that of pinspect record" : settings->file);
	printf("Hooks     %" PRIu64 " in the buffer, %" PRIu64 " dropped, %" PRIu64
	       " overwritten\n",
	       facts->hooks, facts->dropped, facts->overwritten);
	if (facts->system.dropped || facts->system.overwritten)
		printf("System    %" PRIu64 " records dropped, %" PRIu64 " overwritten\n",
		       facts->system.dropped, facts->system.overwritten);
	print_majors(settings->majors);
	if (pi_perf_event_named(tick->event) == PI_CPU_TIME)
		printf("Tprof     %" PRIu64 " ticks a second\n", PI_SECOND / tick->interval);
	else
		printf("Tprof     a tick every %" PRIu64 " %s\n", tick->interval, tick->event);
	print_line("Scope", "", settings->scope);
	print_line("Recorder", "stopped: ", facts->failure.msg);
}

static void print_text(const struct facts *facts)
{
	bool exists = facts->settings.state != PI_SWTRACE_ABSENT;
	struct pi_err err;

	printf("State     %s\n", exists ? state_names[facts->settings.state] : "not initialised");
	if (exists)
		print_settings(facts);
	puts("\nSystem majors:");
	for (const struct pi_named_code *major = pi_swtrace_major_names; major->name; major++) {
		const char *reason = why_not(facts, major->code, &err);
		printf("  %2d %-11s %s", major->code, major->name,
		       reason ? "does not work: " : "works");
		pi_print_safe(stdout, reason ? reason : "");
		putchar('\n');
	}
}

static void put_text_or_null(struct pi_json *json, const char *key, const char *text)
{
	if (text && *text)
		pi_json_string(json, key, text);
	else
		pi_json_null(json, key);
}

static void put_settings(struct pi_json *json, const struct facts *facts)
{
	const struct pi_swtrace_settings *settings = &facts->settings;

	pi_json_string(json, "mode", pi_swtrace_mode_names[settings->mode].name);
	pi_json_number(json, "buffer_bytes", settings->size);
	put_text_or_null(json, "file", settings->file);
	pi_json_number(json, "hooks", facts->hooks);
	pi_json_number(json, "dropped", facts->dropped);
	pi_json_number(json, "overwritten", facts->overwritten);
	pi_json_number(json, "system_dropped", facts->system.dropped);
	pi_json_number(json, "system_overwritten", facts->system.overwritten);
	pi_json_open(json, "enabled", '[');
	for (int major = PI_FIRST_MAJOR; major < PI_MAJORS; major++)
		if (settings->majors[major])
			pi_json_number(json, NULL, (uint64_t)major);
	pi_json_close(json, ']');
	pi_json_string(json, "tprof_event", settings->tick.event);
	pi_json_number(json, "tprof_interval", settings->tick.interval);
	put_text_or_null(json, "scope", settings->scope);
	put_text_or_null(json, "recorder_failure", facts->failure.msg);
}

static void print_json(const struct facts *facts)
{
	struct pi_json json = { .out = stdout };
	struct pi_err err;

	pi_json_open(&json, NULL, '{');
	pi_json_string(&json, "state", state_names[facts->settings.state]);
	if (facts->settings.state != PI_SWTRACE_ABSENT)
		put_settings(&json, facts);
	pi_json_open(&json, "system_majors", '[');
	for (const struct pi_named_code *major = pi_swtrace_major_names; major->name; major++) {
		const char *reason = why_not(facts, major->code, &err);
		pi_json_open(&json, NULL, '{');
		pi_json_number(&json, "major", (uint64_t)major->code);
		pi_json_string(&json, "name", major->name);
		pi_json_bool(&json, "works", !reason);
		put_text_or_null(&json, "reason", reason);
		pi_json_close(&json, '}');
	}
	pi_json_close(&json, ']');
	pi_json_close(&json, '}');
	putchar('\n');
}

int pi_swtrace_show_info(bool as_json)
{
	struct facts facts = { 0 };
	struct pi_err err;

	if (gather(&facts, &err) < 0) {
		pi_cli_message("%s", err.msg);
		return PI_EXIT_FAILURE;
	}
	(as_json ? print_json : print_text)(&facts);
	return PI_EXIT_OK;
}
