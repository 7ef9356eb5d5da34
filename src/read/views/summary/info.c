#include "read/views/summary/info.h"

#include <sys/wait.h>

#include "format/fields.h"
#include "read/text/json.h"

/* What was not measured is null, never 0. */
static void put_known(struct pi_json *json, const char *key, bool known, uint64_t value)
{
	if (known)
		pi_json_number(json, key, value);
	else
		pi_json_null(json, key);
}

static void put_text(struct pi_json *json, const char *key, const char *text)
{
	if (text)
		pi_json_string(json, key, text);
	else
		pi_json_null(json, key);
}

static void put_counts(struct pi_json *json, const struct pi_counts *counts, bool sampled)
{
	put_known(json, "samples", sampled, counts->samples);
	pi_json_number(json, "lost", counts->lost);
	put_known(json, "broken_stacks", sampled, counts->broken);
	put_known(json, "truncated_stacks", sampled, counts->truncated);
}

static void put_states(struct pi_json *json, const struct pi_event_summary *event)
{
	if (!pi_has_states(event)) {
		pi_json_null(json, "states");
		return;
	}
	pi_json_open(json, "states", '{');
	for (unsigned state = 0; state < PI_STATES; state++)
		if (state <= PI_STATE_STOPPED || event->states[state] > 0)
			pi_json_number(json, pi_state_name(state), event->states[state]);
	pi_json_close(json, '}');
}

static void put_activity(struct pi_json *json, const struct pi_activity *activity)
{
	bool timed = activity->has & PI_HAS_TIMES, interrupts = activity->has & PI_HAS_INTERRUPTS;

	put_known(json, "running_ns", timed, activity->times.running_ns);
	put_known(json, "runnable_ns", timed, activity->times.runnable_ns);
	put_known(json, "blocked_ns", timed, activity->times.blocked_ns);
	put_known(json, "switches", timed, activity->times.switches);
	put_known(json, "preemptions", activity->has & PI_HAS_SWITCHES, activity->preemptions);
	put_known(json, "interrupts", interrupts, activity->interrupts);
	put_known(json, "interrupt_ns", interrupts, activity->interrupt_ns);
}

static void put_events(struct pi_json *json, const struct pi_summary *summary,
		       const struct pi_event_summary *first)
{
	const struct pi_event_summary *cpu = NULL;

	put_text(json, "engine", first ? first->event.engine : NULL);
	put_known(json, "interval", first && pi_has_stacks(first),
		  first ? first->event.interval : 0);
	pi_json_open(json, "events", '[');
	for (size_t i = 0; i < summary->event_count; i++) {
		const struct pi_event_summary *event = &summary->events[i];
		pi_json_open(json, NULL, '{');
		pi_json_string(json, "name", event->event.name);
		pi_json_string(json, "engine", event->event.engine);
		pi_json_string(json, "unit", pi_unit_name(event->event.unit));
		put_known(json, "interval", pi_has_stacks(event), event->event.interval);
		pi_json_bool(json, "user_only", event->event.user_only);
		put_counts(json, &event->counts, pi_has_stacks(event));
		put_states(json, event);
		pi_json_close(json, '}');
		if (!cpu && event->event.unit == PI_UNIT_CPU_NS)
			cpu = event;
	}
	pi_json_close(json, ']');
	put_known(json, "sampled_cpu_ns", cpu != NULL, cpu ? cpu->sampled : 0);
	put_known(json, "unseen_cpu_ns", cpu != NULL, cpu ? cpu->amount - cpu->sampled : 0);
	put_known(json, "kernel_cpu_ns", summary->has_usage, summary->kernel_cpu_ns);
}

static void put_run(struct pi_json *json, const struct pi_summary *summary)
{
	int status = summary->has_end ? summary->wait_status : -1;

	put_text(json, "command", summary->session.command);
	put_text(json, "host", summary->session.host);
	put_text(json, "kernel", summary->session.kernel);
	put_known(json, "processors", summary->session.processors != 0,
		  summary->session.processors);
	put_text(json, "pinspect_version", summary->session.version);
	put_known(json, "start_realtime_ns", summary->has_session, summary->session.realtime_ns);
	pi_json_number(json, "start_time_ns", summary->start_ns);
	pi_json_number(json, "duration_ns", summary->last_ns - summary->start_ns);
	pi_json_number(json, "processes", summary->processes.count);
	pi_json_number(json, "threads", summary->threads.count);
	put_known(json, "exit_status", status != -1 && WIFEXITED(status), WEXITSTATUS(status));
	put_known(json, "signal", status != -1 && WIFSIGNALED(status), WTERMSIG(status));
}

void pi_write_info_json(FILE *out, const struct pi_scan *scan)
{
	const struct pi_summary *summary = &scan->summary;
	const struct pi_file_health *health = pi_reader_health(scan->reader);
	struct pi_json json = { .out = out };

	pi_json_open(&json, NULL, '{');
	pi_json_number(&json, "format_version", PI_FORMAT_VERSION);
	pi_json_bool(&json, "complete", health->complete);
	put_counts(&json, &summary->counts, true);
	if (pi_period_is_set(&scan->query.period))
		pi_json_number(&json, "selected_samples", scan->samples);
	pi_json_number(&json, "stacks", summary->stacks);
	pi_json_number(&json, "captures", summary->cost.captures);
	pi_json_number(&json, "capture_ns", summary->cost.capture_ns);
	pi_json_number(&json, "recorder_cpu_ns", summary->cost.recorder_cpu_ns);
	put_events(&json, summary, scan->event);
	put_activity(&json, &summary->activity);
	put_run(&json, summary);
	pi_json_number(&json, "files", scan->series ? health->files : 1);
	pi_json_number(&json, "bytes", health->bytes);
	pi_json_number(&json, "code_bytes", summary->code_bytes);
	pi_json_number(&json, "segments", health->segments);
	pi_json_number(&json, "unknown_records", health->unknown_records);
	pi_json_open(&json, "notes", '[');
	for (size_t i = 0; i < summary->note_count; i++)
		pi_json_string(&json, NULL, summary->notes[i]);
	pi_json_close(&json, ']');
	pi_json_open(&json, "warnings", '[');
	for (size_t i = 0; i < health->warning_count; i++)
		pi_json_string(&json, NULL, health->warnings[i]);
	pi_json_close(&json, ']');
	pi_json_close(&json, '}');
	fputc('\n', out);
}
