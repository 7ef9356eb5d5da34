#include "read/views/summary/overview.h"

#include <stdarg.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/text.h"
#include "format/flow.h"
#include "format/series.h"
#include "read/text/colour.h"
#include "read/text/figures.h"
#include "read/views/profile/event_counts.h"
#include "read/views/summary/coverage.h"

/* From these shares on, a profile may mislead. */
#define WORRYING_BAD_PERCENT 1.0
#define WORRYING_GAP_PERCENT 10.0

#define LONGEST_COMMAND 300

struct teller {
	const struct pi_scan *scan;
	pi_fact_sink *sink;
	void *context;
	char text[2048];
	size_t used;
};

__attribute__((format(printf, 2, 3))) static void say(struct teller *teller, const char *format,
						      ...)
{
	size_t room = sizeof(teller->text) - teller->used;
	va_list args;

	va_start(args, format);
	int length = vsnprintf(teller->text + teller->used, room, format, args);
	va_end(args);
	teller->used += PI_MIN((size_t)length, room - 1);
}

static void end_fact(struct teller *teller, const char *topic, bool worrying)
{
	teller->sink(teller->context, &(struct pi_fact){ topic, teller->text, worrying });
	teller->used = 0;
}

static void say_count(struct teller *teller, uint64_t count, const char *one, const char *many)
{
	say(teller, "%s %s", pi_count_figure(count).text, count == 1 ? one : many);
}

static void tell_command(struct teller *teller, enum pi_overview_scope scope)
{
	const char *command = teller->scan->summary.session.command;

	if (!command || !*command)
		return;
	if (scope == PI_OVERVIEW_FILE) {
		teller->sink(teller->context, &(struct pi_fact){ "Command", command, false });
		return;
	}
	size_t shown = pi_utf8_prefix(command, strlen(command), LONGEST_COMMAND);
	say(teller, "%.*s%s", (int)shown, command, command[shown] ? "..." : "");
	end_fact(teller, "Command", false);
}

static void tell_run(struct teller *teller)
{
	const struct pi_summary *summary = &teller->scan->summary;
	int status = summary->has_end ? summary->wait_status : -1;

	say(teller, "%s", pi_duration_figure(summary->last_ns - summary->start_ns).text);
	if (summary->session.realtime_ns >= PI_SECOND)
		say(teller, " from %s", pi_clock_text(summary->session.realtime_ns).text);
	say(teller, "; ");
	say_count(teller, summary->processes.count, "process, ", "processes, ");
	say_count(teller, summary->threads.count, "thread", "threads");
	if (status != -1 && WIFEXITED(status))
		say(teller, "; exit status %d", WEXITSTATUS(status));
	else if (status != -1 && WIFSIGNALED(status))
		say(teller, "; killed by signal %d", WTERMSIG(status));
	end_fact(teller, "Recorded", false);
}

static void tell_series(struct teller *teller)
{
	const struct pi_series *series = teller->scan->series;
	const struct pi_file_health *health = pi_reader_health(teller->scan->reader);

	if (!series)
		return;
	say(teller, "%s", pi_count_figure(health->files).text);
	if (health->hosts > 1)
		say(teller, " from %s hosts", pi_count_figure(health->hosts).text);
	else if (health->machines > 1)
		say(teller, " from %s boots or containers", pi_count_figure(health->machines).text);
	if (health->growing)
		say(teller, ", one still being written");
	if (series->left_out > 0)
		say(teller, "; %s more could not be read", pi_count_figure(series->left_out).text);
	end_fact(teller, "Files", series->left_out > 0);
}

static void tell_fleet(struct teller *teller)
{
	const struct pi_summary *summary = &teller->scan->summary;
	const struct pi_sums *sums = teller->scan->query.sums;
	uint64_t start_ns = summary->session.realtime_ns;

	say(teller, "%s", sums->choice);
	end_fact(teller, "Fleet", false);
	say(teller, "%s on ", pi_duration_figure(sums->recorded_ns).text);
	say_count(teller, sums->hosts, "host", "hosts");
	say(teller, ", in the minutes from %s to %s; ", pi_clock_text(start_ns).text,
	    pi_clock_text(start_ns + summary->last_ns - summary->start_ns).text);
	say_count(teller, sums->recordings, "file", "files");
	if (sums->incomplete > 0)
		say(teller, ", %s of them cut short or damaged",
		    pi_count_figure(sums->incomplete).text);
	end_fact(teller, "Recorded",
		 pi_percent(sums->incomplete, sums->recordings) >= WORRYING_BAD_PERCENT);
}

static bool is_itrace(const struct pi_event_record *event)
{
	return event->traits & PI_TRAIT_INSTRUCTIONS;
}

static void tell_event(struct teller *teller, const struct pi_event_record *event)
{
	bool timed = event->unit == PI_UNIT_CPU_NS || event->unit == PI_UNIT_WALL_NS ||
		     event->unit == PI_UNIT_WAIT_NS;

	if (event->unit == PI_UNIT_CALLS) {
		say(teller, "%s, exact unless marked", event->name);
		end_fact(teller, "Event", false);
		return;
	}
	if (is_itrace(event)) {
		say(teller, "%s, exact, %s engine, user mode only", event->name, event->engine);
		end_fact(teller, "Event", false);
		return;
	}
	if (event->unit == PI_UNIT_NONE) {
		say(teller, "%s, without stacks", event->name);
		end_fact(teller, "Event", false);
		return;
	}
	say(teller, "%s, every %s%s, %s engine%s", event->name,
	    (timed ? pi_duration_figure : pi_count_figure)(event->interval).text,
	    timed			   ? ""
	    : event->unit == PI_UNIT_BYTES ? " bytes"
					   : " events",
	    event->engine, event->user_only ? ", user mode only" : "");
	end_fact(teller, "Event", false);
}

static void say_share(struct teller *teller, uint64_t count, uint64_t of, const char *what)
{
	say(teller, "%s %s", pi_count_figure(count).text, what);
	if (count > 0)
		say(teller, " (%.2f%%)", pi_percent(count, of));
}

static void tell_counts(struct teller *teller, const struct pi_event_summary *event)
{
	const struct pi_counts *counts = &event->counts;
	uint64_t unsampled = pi_coverage_unsampled(&event->coverage);
	uint64_t due = counts->samples - unsampled + counts->lost;
	uint64_t bad = counts->lost + counts->broken + counts->truncated;

	say(teller, "%s", pi_count_figure(counts->samples).text);
	if (unsampled > 0)
		say(teller, ", of which %s fill the gap", pi_count_figure(unsampled).text);
	say(teller, "; ");
	say_share(teller, counts->lost, due, "lost");
	say(teller, ", ");
	say_share(teller, counts->broken, due, "broken");
	say(teller, ", ");
	say_share(teller, counts->truncated, due, "truncated");
	end_fact(teller, "Samples", pi_percent(bad, due) >= WORRYING_BAD_PERCENT);
}

static void say_states(struct teller *teller, const uint64_t *states, uint64_t samples)
{
	const char *separator = "";

	for (unsigned state = 0; state < PI_STATES; state++) {
		if (states[state] == 0)
			continue;
		say(teller, "%s", separator);
		say_share(teller, states[state], samples, pi_state_name(state));
		separator = ", ";
	}
}

static void tell_activity(struct teller *teller)
{
	const struct pi_activity *activity = &teller->scan->summary.activity;
	const struct pi_times_record *times = &activity->times;

	if (activity->has & PI_HAS_TIMES) {
		say(teller, "%s running, %s runnable, %s blocked; ",
		    pi_duration_figure(times->running_ns).text,
		    pi_duration_figure(times->runnable_ns).text,
		    pi_duration_figure(times->blocked_ns).text);
		say_count(teller, times->switches, "switch; ", "switches; ");
	} else {
		say(teller, "times unavailable; ");
	}
	if (activity->has & PI_HAS_INTERRUPTS) {
		say_count(teller, activity->interrupts, "interrupt", "interrupts");
		say(teller, " took %s", pi_duration_figure(activity->interrupt_ns).text);
	} else {
		say(teller, "interrupts unavailable");
	}
	end_fact(teller, "Threads", false);
}

static void tell_cpu_time(struct teller *teller, const struct pi_event_summary *event)
{
	const struct pi_summary *summary = &teller->scan->summary;
	uint64_t sampled = event->sampled, counted = summary->kernel_cpu_ns;
	uint64_t gap = PI_MAX(sampled, counted) - PI_MIN(sampled, counted);

	say(teller, "%s sampled", pi_duration_figure(sampled).text);
	if (!summary->has_usage) {
		say(teller, "; the kernel's count was not recorded");
		end_fact(teller, "CPU time", false);
		return;
	}
	say(teller, ", %s counted by the kernel; gap %s%s", pi_duration_figure(counted).text,
	    sampled > counted ? "-" : "", pi_duration_figure(gap).text);
	if (counted > 0)
		say(teller, " (%.1f%%)", pi_percent(gap, counted));
	struct pi_gap_text why = pi_explain_gap(&event->coverage, event->event.interval,
						strcmp(event->event.engine, "timer") == 0);
	if (why.text[0])
		say(teller, ": %s", why.text);
	else if (event->event.user_only && sampled < counted)
		say(teller,
		    ", which includes the time in the kernel that this event cannot sample");
	end_fact(teller, "CPU time",
		 why.text[0] || (gap > event->event.interval &&
				 pi_percent(gap, counted) >= WORRYING_GAP_PERCENT));
}

static void tell_totals(struct teller *teller, const struct pi_event_summary *event)
{
	if (pi_is_exact(event)) {
		say(teller, "%s", pi_count_figure(event->counts.samples).text);
		end_fact(teller, "Calls", false);
	} else if (is_itrace(&event->event)) {
		say_count(teller, event->counts.samples, "instruction", "instructions");
		if (event->counts.truncated > 0) {
			say(teller, "; ");
			say_share(teller, event->counts.truncated, event->counts.samples,
				  "with a truncated path");
		}
		end_fact(teller, "Traced", false);
	} else if (pi_has_stacks(event)) {
		tell_counts(teller, event);
	} else if (event->counts.lost > 0) {
		say_count(teller, event->counts.lost, "record", "records");
		end_fact(teller, "Lost", true);
	}
	if (event->event.unit == PI_UNIT_CPU_NS)
		tell_cpu_time(teller, event);
	if (pi_has_states(event) && event->counts.samples > 0) {
		say_states(teller, event->states, event->counts.samples);
		end_fact(teller, "States", false);
	}
	if (pi_is_sched(event))
		tell_activity(teller);
}

static void tell_collections(struct teller *teller)
{
	const struct pi_summary *summary = &teller->scan->summary;

	if (summary->pauses == 0)
		return;
	say_count(teller, summary->pauses, "pause", "pauses");
	say(teller, " took %s", pi_duration_figure(summary->pause_ns).text);
	if (summary->placed_pauses < summary->pauses && !teller->scan->query.sums)
		say(teller, "; the timeline lacks %s that came in quick succession",
		    pi_count_figure(summary->pauses - summary->placed_pauses).text);
	end_fact(teller, "GC", false);
}

/* Timed probes are calibrated, and so are part of the cost. Those that only count are not. */
static bool has_probes(const struct pi_summary *summary, bool timed)
{
	for (size_t i = 0; i < summary->event_count; i++) {
		const struct pi_event_summary *event = &summary->events[i];
		if (pi_is_exact(event) && strcmp(event->event.engine, "jprof") == 0 &&
		    (event->event.interval != 0) == timed)
			return true;
	}
	return false;
}

static void tell_cost(struct teller *teller)
{
	const struct pi_summary *summary = &teller->scan->summary;
	const struct pi_cost_record *cost = &summary->cost;

	if (!summary->has_cost) {
		say(teller, "not recorded");
		end_fact(teller, "Our cost", false);
		return;
	}
	if (cost->capture_ns > 0 || !cost->uncounted) {
		say(teller, "%s in the program", pi_duration_figure(cost->capture_ns).text);
		if (cost->captures > 0 && !has_probes(summary, true))
			say(teller, " (%s a stack)",
			    pi_duration_figure(cost->capture_ns / cost->captures).text);
		for (size_t i = 0; i < summary->event_count; i++)
			if (pi_is_itt(&summary->events[i]))
				say(teller, " besides its ITT calls");
		if (has_probes(summary, false))
			say(teller, " besides the probes that count");
		say(teller, ", ");
	}
	say(teller, "%s in the recorder", pi_duration_figure(cost->recorder_cpu_ns).text);
	if (cost->uncounted & PI_UNCOUNTED_SAMPLES)
		say(teller, "; not counted is the kernel's work in the program for each sample");
	if (cost->uncounted & PI_UNCOUNTED_THREADS)
		say(teller, " and each new thread");
	end_fact(teller, "Our cost", false);
}

static void tell_file(struct teller *teller)
{
	const struct pi_summary *summary = &teller->scan->summary;
	const struct pi_file_health *health = pi_reader_health(teller->scan->reader);

	if (summary->has_session) {
		say(teller, "%s, kernel %s, pinspect %s", summary->session.host,
		    summary->session.kernel, summary->session.version);
		end_fact(teller, "Host", false);
	}
	say(teller, "%s, format version %d; %s bytes in ",
	    health->complete ? "complete" : "incomplete", PI_FORMAT_VERSION,
	    pi_count_figure(health->bytes).text);
	say_count(teller, health->segments, "segment", "segments");
	if (summary->stacks > 0)
		say(teller, ", %.1f a stack", (double)health->bytes / (double)summary->stacks);
	end_fact(teller, "File", false);
}

static void say_patterns(struct teller *teller, const char *what,
			 const struct pi_patterns *patterns)
{
	for (size_t i = 0; i < patterns->count; i++)
		say(teller, "%s %s", i ? " or" : what, patterns->items[i]);
}

static void tell_selection(struct teller *teller)
{
	const struct pi_scan *scan = teller->scan;
	const struct pi_query *query = &scan->query;

	if (pi_is_sched(scan->event)) {
		bool by_process = query->grouping == PI_GROUP_PROCESSES;
		say_count(teller, scan->schedule.rows.count, by_process ? "process" : "thread",
			  by_process ? "processes" : "threads");
	} else {
		if (is_itrace(&scan->event->event))
			say_count(teller, scan->samples, "instruction", "instructions");
		else
			say_count(teller, scan->samples, "sample", "samples");
		say(teller, " (%.1f%%)", pi_percent(scan->samples, scan->event->counts.samples));
	}
	say_patterns(teller, ", process", &query->processes);
	say_patterns(teller, ", thread", &query->threads);
	for (unsigned state = 0, said = 0; state < PI_STATES; state++)
		if (query->states >> state & 1)
			say(teller, "%s %s", said++ ? " or" : ", state", pi_state_name(state));
	if (query->period.since)
		say(teller, ", since %s", pi_clock_text(query->period.since_ns).text);
	else if (query->from_ns)
		say(teller, ", from %s", pi_duration_figure(query->from_ns).text);
	if (query->period.until)
		say(teller, ", until %s", pi_clock_text(query->period.until_ns).text);
	else if (query->to_ns)
		say(teller, ", to %s", pi_duration_figure(query->to_ns).text);
	if (pi_has_states(scan->event) && scan->samples > 0) {
		say(teller, ": ");
		say_states(teller, scan->states, scan->samples);
	}
	end_fact(teller, "Selected", false);
}

static void tell_tasks(struct teller *teller)
{
	const struct pi_task_filter *filter = teller->scan->tasks;
	const struct pi_task_choice *choice = &filter->choice;

	say(teller, "%s", pi_count_figure(filter->chosen).text);
	if (choice->only_slow)
		say(teller, " of %s", pi_count_figure(filter->named).text);
	say_patterns(teller, " named", &choice->names);
	if (choice->percentile > 0)
		say(teller, " slower than p%g (%s", choice->percentile,
		    pi_duration_figure(filter->least_limit_ns).text);
	else if (choice->only_slow)
		say(teller, " slower than %s", pi_duration_figure(choice->slower_than_ns).text);
	if (filter->greatest_limit_ns > filter->least_limit_ns)
		say(teller, " to %s, by name", pi_duration_figure(filter->greatest_limit_ns).text);
	say(teller, "%s; %s in all", choice->percentile > 0 ? ")" : "",
	    pi_duration_figure(filter->chosen_ns).text);
	end_fact(teller, "Tasks", false);
}

static void tell_other_events(struct teller *teller)
{
	const struct pi_summary *summary = &teller->scan->summary;
	const struct pi_event_summary *shown = teller->scan->event;

	if (summary->event_count < 2)
		return;
	for (size_t i = 0; i < summary->event_count; i++)
		say(teller, "%s%s%s", i ? ", " : "", summary->events[i].event.name,
		    &summary->events[i] == shown ? " (shown)" : "");
	say(teller, "; see another with 'pinspect report -e %s'",
	    summary->events[shown == summary->events].event.name);
	end_fact(teller, "Events", false);
}

static void tell_notes(struct teller *teller)
{
	const struct pi_summary *summary = &teller->scan->summary;
	const struct pi_file_health *health = pi_reader_health(teller->scan->reader);

	for (size_t i = 0; i < summary->note_count; i++)
		teller->sink(teller->context,
			     &(struct pi_fact){ "Note", summary->notes[i], false });
	if (summary->further_notes > 0) {
		say_count(teller, summary->further_notes, "more note", "more notes");
		say(teller, ": see 'pinspect dump'");
		end_fact(teller, "Note", false);
	}
	if (health->unknown_records > 0) {
		say(teller, "skipped ");
		say_count(teller, health->unknown_records, "record", "records");
		say(teller, " that only a newer pinspect can read");
		end_fact(teller, "Note", false);
	}
	for (size_t i = 0; i < health->warning_count; i++) {
		say(teller, "incomplete file: %s", health->warnings[i]);
		end_fact(teller, "Warning", true);
	}
}

/* Another tool's file says nothing of losses, cost or exit status, so neither do we. */
static void tell_import(struct teller *teller)
{
	const struct pi_event_summary *event = teller->scan->event;

	say(teller, "%s, imported from another tool's file", event->event.name);
	end_fact(teller, "Event", false);
	say(teller, "%s", pi_count_figure(event->counts.samples).text);
	if (event->event.unit != PI_UNIT_COUNT)
		say(teller, " of %s", pi_duration_figure(event->event.interval).text);
	say(teller, "; the file does not say how many were lost");
	end_fact(teller, "Samples", false);
	tell_other_events(teller);
	if (pi_query_has_filters(&teller->scan->query))
		tell_selection(teller);
	tell_notes(teller);
}

void pi_overview(const struct pi_scan *scan, enum pi_overview_scope scope, pi_fact_sink *sink,
		 void *context)
{
	struct teller teller = { .scan = scan, .sink = sink, .context = context };

	if (pi_is_imported(scan->event)) {
		tell_import(&teller);
		return;
	}
	tell_command(&teller, scope);
	(scan->query.sums ? tell_fleet : tell_run)(&teller);
	tell_series(&teller);
	for (size_t i = 0; i < scan->summary.event_count; i++) {
		const struct pi_event_summary *event = &scan->summary.events[i];
		if (scope == PI_OVERVIEW_PROFILE && event != scan->event)
			continue;
		tell_event(&teller, &event->event);
		tell_totals(&teller, event);
	}
	tell_collections(&teller);
	tell_cost(&teller);
	if (scope == PI_OVERVIEW_FILE)
		tell_file(&teller);
	else
		tell_other_events(&teller);
	if (scan->tasks)
		tell_tasks(&teller);
	/* A census has a total of its own, as have tasks. */
	if (scan->event && !pi_is_itt(scan->event) && !pi_event_counts_type(scan->event) &&
	    pi_query_has_filters(&scan->query))
		tell_selection(&teller);
	tell_notes(&teller);
}

void pi_print_fact(void *out, const struct pi_fact *fact)
{
	pi_colour(out, PI_FAINT);
	fprintf(out, "%-9s ", fact->topic);
	pi_colour(out, fact->worrying ? PI_YELLOW : PI_PLAIN);
	pi_print_safe(out, fact->text);
	pi_colour(out, PI_PLAIN);
	fputc('\n', out);
}

void pi_print_overview(FILE *out, const struct pi_scan *scan, enum pi_overview_scope scope)
{
	pi_overview(scan, scope, pi_print_fact, out);
}

static bool has_note(const struct pi_summary *summary, const char *words)
{
	for (size_t i = 0; i < summary->note_count; i++)
		if (strstr(summary->notes[i], words))
			return true;
	return false;
}

static bool lacked_agent(const struct pi_summary *summary, const struct pi_event_summary *event)
{
	return (pi_is_exact(event) || event->event.traits & PI_TRAIT_CLASS_LEAF) &&
	       has_note(summary, PI_WITHOUT_AGENT);
}

const char *pi_why_empty(const struct pi_scan *scan)
{
	const struct pi_summary *summary = &scan->summary;
	const struct pi_event_summary *event = scan->event;

	if (!event)
		return "the recording has no sampled event";
	if (!pi_has_stacks(event))
		return "the event has no stacks; 'pinspect dump' lists its records";
	if (scan->tasks && event->counts.samples > 0)
		return scan->tasks->chosen > 0 ? "none fell inside the chosen tasks"
					       : "no task was that slow";
	if (event->counts.samples > 0 && scan->query.sums)
		return "the filters match none of the samples; --processes lists the processes";
	if (event->counts.samples > 0 && pi_period_is_set(&scan->query.period))
		return "none that the filters match is from that period";
	if (event->counts.samples > 0)
		return "the filters match none of the samples; 'pinspect report --threads' lists "
		       "the threads";
	if (pi_is_imported(event))
		return "the imported profile has none, or all its counts are 0";
	if (lacked_agent(summary, event))
		return "none was taken " PI_WITHOUT_AGENT
		       " in a JVM; the recording's notes say why";
	if ((event->event.traits & PI_TRAIT_ALLOCATIONS) && has_note(summary, PI_ALLOCATIONS_NEED))
		return "the JVM's allocations were not sampled; " PI_ALLOCATIONS_NEED;
	if (event->counts.lost > 0)
		return "every sample was lost";
	if (!pi_reader_health(scan->reader)->complete)
		return "the file is incomplete, and its intact part has none";
	if (pi_is_exact(event))
		return "no call was recorded; the recording's notes may say why";
	if (pi_has_states(event))
		return "no thread was there for a whole interval; run the program for longer, or "
		       "record with a shorter interval (-i)";
	if (event->event.traits & PI_TRAIT_SURVIVORS)
		return "no sampled object survived a garbage collection and lived until the end";
	if (event->event.traits & PI_TRAIT_LOCK_WAITS)
		return "no Java thread's wait for a lock ended; a wait that goes on, as in a "
		       "deadlock, shows in 'pinspect report -e holders'";
	if (event->event.unit == PI_UNIT_WAIT_NS)
		return "no Java thread was seen waiting for a lock";
	if (event->event.unit != PI_UNIT_CPU_NS)
		return "the event did not occur often enough for one; record with a shorter "
		       "interval (-i)";
	/* Starting a program takes CPU time before any sampler can run in it. */
	if (summary->kernel_cpu_ns / 10 <= PI_MAX(event->event.interval, PI_MS))
		return "the program used too little CPU time; run it for longer, or record with a "
		       "shorter interval (-i)";
	if (summary->note_count > 0)
		return "the program used CPU time but was not sampled; the recording's notes may "
		       "say why";
	if (event->event.user_only)
		return "the program used CPU time, but perhaps only in the kernel, which this "
		       "event cannot sample";
	return "the program used CPU time but was not sampled; 'pinspect doctor' shows what this "
	       "machine permits";
}
