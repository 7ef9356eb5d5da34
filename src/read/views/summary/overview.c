#include "read/views/summary/overview.h"

#include <stdarg.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/text.h"
#include "format/branch_trace.h"
#include "format/series.h"
#include "read/text/colour.h"
#include "read/text/figures.h"
#include "read/views/profile/event_counts.h"
#include "read/views/summary/coverage.h"

#define COUNTED (PI_TRAIT_COMPILATIONS | PI_TRAIT_DEOPTIMIZATIONS | PI_TRAIT_EXCEPTIONS)

/* From these shares on, a profile may mislead. */
#define WORRYING_BAD_PERCENT 1.0
#define WORRYING_GAP_PERCENT 10.0

#define LONGEST_COMMAND 300

struct writer {
	const struct pi_scan *scan;
	pi_fact_sink *sink;
	void *context;
	char text[2048];
	size_t used;
};

__attribute__((format(printf, 2, 3))) static void say(struct writer *writer, const char *format,
						      ...)
{
	size_t room = sizeof(writer->text) - writer->used;
	va_list args;

	va_start(args, format);
	int length = vsnprintf(writer->text + writer->used, room, format, args);
	va_end(args);
	writer->used += PI_MIN((size_t)length, room - 1);
}

static void end_fact(struct writer *writer, const char *topic, bool worrying)
{
	writer->sink(writer->context, &(struct pi_fact){ topic, writer->text, worrying });
	writer->used = 0;
}

static void say_count(struct writer *writer, uint64_t count, const char *one, const char *many)
{
	say(writer, "%s %s", pi_count_figure(count).text, count == 1 ? one : many);
}

static void tell_command(struct writer *writer, enum pi_overview_scope scope)
{
	const char *command = writer->scan->summary.session.command;

	if (!command || !*command)
		return;
	if (scope == PI_OVERVIEW_FILE) {
		writer->sink(writer->context, &(struct pi_fact){ "Command", command, false });
		return;
	}
	size_t shown = pi_utf8_prefix(command, strlen(command), LONGEST_COMMAND);
	say(writer, "%.*s%s", (int)shown, command, command[shown] ? "..." : "");
	end_fact(writer, "Command", false);
}

static void tell_run(struct writer *writer)
{
	const struct pi_summary *summary = &writer->scan->summary;
	int status = summary->has_end ? summary->wait_status : -1;

	say(writer, "%s", pi_duration_figure(summary->last_ns - summary->start_ns).text);
	if (summary->session.realtime_ns >= PI_SECOND)
		say(writer, " from %s", pi_clock_text(summary->session.realtime_ns).text);
	say(writer, "; ");
	say_count(writer, summary->processes.count, "process, ", "processes, ");
	say_count(writer, summary->threads.count, "thread", "threads");
	if (status != -1 && WIFEXITED(status))
		say(writer, "; exit status %d", WEXITSTATUS(status));
	else if (status != -1 && WIFSIGNALED(status))
		say(writer, "; killed by signal %d", WTERMSIG(status));
	end_fact(writer, "Recorded", false);
}

static void tell_series(struct writer *writer)
{
	const struct pi_series *series = writer->scan->series;
	const struct pi_file_health *health = pi_reader_health(writer->scan->reader);

	if (!series)
		return;
	say(writer, "%s", pi_count_figure(health->files).text);
	if (health->hosts > 1)
		say(writer, " from %s hosts", pi_count_figure(health->hosts).text);
	else if (health->machines > 1)
		say(writer, " from %s boots or containers", pi_count_figure(health->machines).text);
	if (health->growing)
		say(writer, ", one still being written");
	if (series->left_out > 0)
		say(writer, "; %s more could not be read", pi_count_figure(series->left_out).text);
	end_fact(writer, "Files", series->left_out > 0);
}

static void tell_fleet(struct writer *writer)
{
	const struct pi_summary *summary = &writer->scan->summary;
	const struct pi_sums *sums = writer->scan->query.sums;
	uint64_t start_ns = summary->session.realtime_ns;

	say(writer, "%s", sums->choice);
	end_fact(writer, "Fleet", false);
	say(writer, "%s on ", pi_duration_figure(sums->recorded_ns).text);
	say_count(writer, sums->hosts, "host", "hosts");
	say(writer, ", in the minutes from %s to %s; ", pi_clock_text(start_ns).text,
	    pi_clock_text(start_ns + summary->last_ns - summary->start_ns).text);
	say_count(writer, sums->recordings, "file", "files");
	if (sums->incomplete > 0)
		say(writer, ", %s of them cut short or damaged",
		    pi_count_figure(sums->incomplete).text);
	end_fact(writer, "Recorded",
		 pi_percent(sums->incomplete, sums->recordings) >= WORRYING_BAD_PERCENT);
}

static bool is_itrace(const struct pi_event_record *event)
{
	return event->traits & PI_TRAIT_INSTRUCTIONS;
}

static void tell_event(struct writer *writer, const struct pi_event_record *event)
{
	bool timed = event->unit == PI_UNIT_CPU_NS || event->unit == PI_UNIT_WALL_NS ||
		     event->unit == PI_UNIT_WAIT_NS;

	if (event->unit == PI_UNIT_CALLS) {
		say(writer, "%s, exact unless marked", event->name);
		end_fact(writer, "Event", false);
		return;
	}
	if (is_itrace(event)) {
		say(writer, "%s, exact, %s engine, user mode only", event->name, event->engine);
		end_fact(writer, "Event", false);
		return;
	}
	if (event->unit == PI_UNIT_NONE) {
		say(writer, "%s, without stacks", event->name);
		end_fact(writer, "Event", false);
		return;
	}
	if (event->traits & COUNTED) {
		say(writer, "%s, counted, %s engine", event->name, event->engine);
		end_fact(writer, "Event", false);
		return;
	}
	if (event->unit == PI_UNIT_BYTES && event->interval == 1) {
		say(writer, "%s, in bytes, %s engine", event->name, event->engine);
		end_fact(writer, "Event", false);
		return;
	}
	say(writer, "%s, every %s%s, %s engine%s", event->name,
	    (timed ? pi_duration_figure : pi_count_figure)(event->interval).text,
	    timed			   ? ""
	    : event->unit == PI_UNIT_BYTES ? " bytes"
					   : " events",
	    event->engine, event->user_only ? ", user mode only" : "");
	end_fact(writer, "Event", false);
}

static void say_share(struct writer *writer, uint64_t count, uint64_t of, const char *what)
{
	say(writer, "%s %s", pi_count_figure(count).text, what);
	if (count > 0)
		say(writer, " (%.2f%%)", pi_percent(count, of));
}

static void tell_counts(struct writer *writer, const struct pi_event_summary *event)
{
	const struct pi_counts *counts = &event->counts;
	uint64_t unsampled = pi_coverage_unsampled(&event->coverage);
	uint64_t due = counts->samples - unsampled + counts->lost;
	uint64_t bad = counts->lost + counts->broken + counts->truncated;

	say(writer, "%s", pi_count_figure(counts->samples).text);
	if (unsampled > 0)
		say(writer, ", of which %s fill the gap", pi_count_figure(unsampled).text);
	say(writer, "; ");
	say_share(writer, counts->lost, due, "lost");
	say(writer, ", ");
	say_share(writer, counts->broken, due, "broken");
	say(writer, ", ");
	say_share(writer, counts->truncated, due, "truncated");
	end_fact(writer, "Samples", pi_percent(bad, due) >= WORRYING_BAD_PERCENT);
}

static void say_states(struct writer *writer, const uint64_t *states, uint64_t samples)
{
	const char *separator = "";

	for (unsigned state = 0; state < PI_STATES; state++) {
		if (states[state] == 0)
			continue;
		say(writer, "%s", separator);
		say_share(writer, states[state], samples, pi_state_name(state));
		separator = ", ";
	}
}

static void tell_activity(struct writer *writer)
{
	const struct pi_activity *activity = &writer->scan->summary.activity;
	const struct pi_times_record *times = &activity->times;

	if (activity->has & PI_HAS_TIMES) {
		say(writer, "%s running, %s runnable, %s blocked; ",
		    pi_duration_figure(times->running_ns).text,
		    pi_duration_figure(times->runnable_ns).text,
		    pi_duration_figure(times->blocked_ns).text);
		say_count(writer, times->switches, "switch; ", "switches; ");
	} else {
		say(writer, "times unavailable; ");
	}
	if (activity->has & PI_HAS_INTERRUPTS) {
		say_count(writer, activity->interrupts, "interrupt", "interrupts");
		say(writer, " took %s", pi_duration_figure(activity->interrupt_ns).text);
	} else {
		say(writer, "interrupts unavailable");
	}
	end_fact(writer, "Threads", false);
}

static void tell_cpu_time(struct writer *writer, const struct pi_event_summary *event)
{
	const struct pi_summary *summary = &writer->scan->summary;
	uint64_t sampled = event->sampled, counted = summary->kernel_cpu_ns;
	uint64_t gap = PI_MAX(sampled, counted) - PI_MIN(sampled, counted);

	say(writer, "%s sampled", pi_duration_figure(sampled).text);
	if (!summary->has_usage) {
		say(writer, "; the kernel's count was not recorded");
		end_fact(writer, "CPU time", false);
		return;
	}
	say(writer, ", %s counted by the kernel; gap %s%s", pi_duration_figure(counted).text,
	    sampled > counted ? "-" : "", pi_duration_figure(gap).text);
	if (counted > 0)
		say(writer, " (%.1f%%)", pi_percent(gap, counted));
	struct pi_gap_text why = pi_explain_gap(&event->coverage, event->event.interval,
						strcmp(event->event.engine, "timer") == 0);
	if (why.text[0])
		say(writer, ": %s", why.text);
	else if (event->event.user_only && sampled < counted)
		say(writer,
		    ", which includes the time in the kernel that this event cannot sample");
	end_fact(writer, "CPU time",
		 why.text[0] || (gap > event->event.interval &&
				 pi_percent(gap, counted) >= WORRYING_GAP_PERCENT));
}

static void tell_totals(struct writer *writer, const struct pi_event_summary *event)
{
	if (pi_is_exact(event)) {
		say(writer, "%s", pi_count_figure(event->counts.samples).text);
		end_fact(writer, "Calls", false);
	} else if (is_itrace(&event->event)) {
		say_count(writer, event->counts.samples, "instruction", "instructions");
		if (event->counts.truncated > 0) {
			say(writer, "; ");
			say_share(writer, event->counts.truncated, event->counts.samples,
				  "with a truncated path");
		}
		end_fact(writer, "Traced", false);
	} else if (pi_has_stacks(event)) {
		tell_counts(writer, event);
	} else if (event->counts.lost > 0) {
		say_count(writer, event->counts.lost, "record", "records");
		end_fact(writer, "Lost", true);
	}
	if (event->event.unit == PI_UNIT_CPU_NS)
		tell_cpu_time(writer, event);
	if (pi_has_states(event) && event->counts.samples > 0) {
		say_states(writer, event->states, event->counts.samples);
		end_fact(writer, "States", false);
	}
	if (pi_is_sched(event))
		tell_activity(writer);
}

static void tell_collections(struct writer *writer)
{
	const struct pi_summary *summary = &writer->scan->summary;

	if (summary->pauses == 0)
		return;
	say_count(writer, summary->pauses, "pause", "pauses");
	say(writer, " took %s", pi_duration_figure(summary->pause_ns).text);
	if (summary->placed_pauses < summary->pauses && !writer->scan->query.sums)
		say(writer, "; the timeline lacks %s that came in quick succession",
		    pi_count_figure(summary->pauses - summary->placed_pauses).text);
	end_fact(writer, "GC", false);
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

static void tell_cost(struct writer *writer)
{
	const struct pi_summary *summary = &writer->scan->summary;
	const struct pi_cost_record *cost = &summary->cost;

	if (!summary->has_cost) {
		say(writer, "not recorded");
		end_fact(writer, "Our cost", false);
		return;
	}
	if (cost->capture_ns > 0 || !cost->uncounted) {
		say(writer, "%s in the program", pi_duration_figure(cost->capture_ns).text);
		if (cost->captures > 0 && !has_probes(summary, true))
			say(writer, " (%s a stack)",
			    pi_duration_figure(cost->capture_ns / cost->captures).text);
		for (size_t i = 0; i < summary->event_count; i++)
			if (pi_is_itt(&summary->events[i]))
				say(writer,
				    strcmp(summary->events[i].event.name, "itt") == 0
					    ? " besides its ITT calls"
					    : " besides the probes of `%s`",
				    summary->events[i].event.name);
		if (has_probes(summary, false))
			say(writer, " besides the probes that count");
		say(writer, ", ");
	}
	say(writer, "%s in the recorder", pi_duration_figure(cost->recorder_cpu_ns).text);
	if (cost->uncounted & PI_UNCOUNTED_SAMPLES)
		say(writer, "; not counted is the kernel's work in the program for each sample");
	if (cost->uncounted & PI_UNCOUNTED_THREADS)
		say(writer, " and each new thread");
	end_fact(writer, "Our cost", false);
}

static void tell_file(struct writer *writer)
{
	const struct pi_summary *summary = &writer->scan->summary;
	const struct pi_file_health *health = pi_reader_health(writer->scan->reader);

	/* Another tool's file is read through a recording of ours, whose size says nothing. */
	if (summary->has_session && !*summary->session.version)
		return;
	if (summary->has_session) {
		say(writer, "%s, kernel %s, pinspect %s", summary->session.host,
		    summary->session.kernel, summary->session.version);
		end_fact(writer, "Host", false);
	}
	say(writer, "%s, format version %d; %s bytes in ",
	    health->complete ? "complete" : "incomplete", PI_FORMAT_VERSION,
	    pi_count_figure(health->bytes).text);
	say_count(writer, health->segments, "segment", "segments");
	if (summary->stacks > 0)
		say(writer, ", %.1f a stack", (double)health->bytes / (double)summary->stacks);
	end_fact(writer, "File", false);
}

static void say_patterns(struct writer *writer, const char *what,
			 const struct pi_patterns *patterns)
{
	for (size_t i = 0; i < patterns->count; i++)
		say(writer, "%s %s", i ? " or" : what, patterns->items[i]);
}

static void tell_selection(struct writer *writer)
{
	const struct pi_scan *scan = writer->scan;
	const struct pi_query *query = &scan->query;

	if (pi_is_sched(scan->event)) {
		bool by_process = query->grouping == PI_GROUP_PROCESSES;
		say_count(writer, scan->schedule.rows.count, by_process ? "process" : "thread",
			  by_process ? "processes" : "threads");
	} else {
		if (is_itrace(&scan->event->event))
			say_count(writer, scan->samples, "instruction", "instructions");
		else
			say_count(writer, scan->samples, "sample", "samples");
		say(writer, " (%.1f%%)", pi_percent(scan->samples, scan->event->counts.samples));
	}
	say_patterns(writer, ", process", &query->processes);
	say_patterns(writer, ", thread", &query->threads);
	say_patterns(writer, ", not thread", &query->excluded_threads);
	for (size_t i = 0; i < query->frames.focus.count; i++)
		say(writer, ", under %s", query->frames.focus.items[i]);
	say_patterns(writer, ", without", &query->frames.exclude);
	for (unsigned state = 0, said = 0; state < PI_STATES; state++)
		if (query->states >> state & 1)
			say(writer, "%s %s", said++ ? " or" : ", state", pi_state_name(state));
	if (query->period.since)
		say(writer, ", since %s", pi_clock_text(query->period.since_ns).text);
	else if (query->from_ns)
		say(writer, ", from %s", pi_duration_figure(query->from_ns).text);
	if (query->period.until)
		say(writer, ", until %s", pi_clock_text(query->period.until_ns).text);
	else if (query->to_ns)
		say(writer, ", to %s", pi_duration_figure(query->to_ns).text);
	if (pi_has_states(scan->event) && scan->samples > 0) {
		say(writer, ": ");
		say_states(writer, scan->states, scan->samples);
	}
	end_fact(writer, "Selected", false);
}

static void tell_tasks(struct writer *writer)
{
	const struct pi_task_filter *filter = writer->scan->tasks;
	const struct pi_task_choice *choice = &filter->choice;

	say(writer, "%s", pi_count_figure(filter->chosen).text);
	if (choice->only_slow)
		say(writer, " of %s", pi_count_figure(filter->named).text);
	say_patterns(writer, " named", &choice->names);
	if (choice->percentile > 0)
		say(writer, " slower than p%g (%s", choice->percentile,
		    pi_duration_figure(filter->least_limit_ns).text);
	else if (choice->only_slow)
		say(writer, " slower than %s", pi_duration_figure(choice->slower_than_ns).text);
	if (filter->greatest_limit_ns > filter->least_limit_ns)
		say(writer, " to %s, by name", pi_duration_figure(filter->greatest_limit_ns).text);
	say(writer, "%s; %s in all", choice->percentile > 0 ? ")" : "",
	    pi_duration_figure(filter->chosen_ns).text);
	end_fact(writer, "Tasks", false);
}

static void tell_other_events(struct writer *writer)
{
	const struct pi_summary *summary = &writer->scan->summary;
	const struct pi_event_summary *shown = writer->scan->event;

	if (summary->event_count < 2)
		return;
	for (size_t i = 0; i < summary->event_count; i++)
		say(writer, "%s%s%s", i ? ", " : "", summary->events[i].event.name,
		    &summary->events[i] == shown ? " (shown)" : "");
	say(writer, "; see another with 'pinspect report -e %s'",
	    summary->events[shown == summary->events].event.name);
	end_fact(writer, "Events", false);
}

static void tell_notes(struct writer *writer)
{
	const struct pi_summary *summary = &writer->scan->summary;
	const struct pi_file_health *health = pi_reader_health(writer->scan->reader);

	for (size_t i = 0; i < summary->note_count; i++)
		writer->sink(writer->context,
			     &(struct pi_fact){ "Note", summary->notes[i], false });
	if (summary->further_notes > 0) {
		say_count(writer, summary->further_notes, "more note", "more notes");
		say(writer, ": see 'pinspect dump'");
		end_fact(writer, "Note", false);
	}
	if (health->unknown_records > 0) {
		say(writer, "skipped ");
		say_count(writer, health->unknown_records, "record", "records");
		say(writer, " that only a newer pinspect can read");
		end_fact(writer, "Note", false);
	}
	for (size_t i = 0; i < health->warning_count; i++) {
		say(writer, "incomplete file: %s", health->warnings[i]);
		end_fact(writer, "Warning", true);
	}
}

/* Another tool's file says nothing of losses, cost or exit status, so neither do we. */
static void tell_import(struct writer *writer)
{
	const struct pi_event_summary *event = writer->scan->event;

	if (writer->scan->summary.has_session && *writer->scan->summary.session.command)
		tell_command(writer, PI_OVERVIEW_PROFILE);
	say(writer, "%s, imported from another tool's file", event->event.name);
	end_fact(writer, "Event", false);
	say(writer, "%s", pi_count_figure(event->counts.samples).text);
	if (event->event.unit != PI_UNIT_COUNT)
		say(writer, " of %s", pi_duration_figure(event->event.interval).text);
	say(writer, "; the file does not say how many were lost");
	end_fact(writer, "Samples", false);
	tell_other_events(writer);
	if (pi_query_has_filters(&writer->scan->query))
		tell_selection(writer);
	tell_notes(writer);
}

void pi_overview(const struct pi_scan *scan, enum pi_overview_scope scope, pi_fact_sink *sink,
		 void *context)
{
	struct writer writer = { .scan = scan, .sink = sink, .context = context };

	if (pi_is_imported(scan->event)) {
		tell_import(&writer);
		return;
	}
	tell_command(&writer, scope);
	(scan->query.sums ? tell_fleet : tell_run)(&writer);
	tell_series(&writer);
	for (size_t i = 0; i < scan->summary.event_count; i++) {
		const struct pi_event_summary *event = &scan->summary.events[i];
		if (scope == PI_OVERVIEW_PROFILE && event != scan->event)
			continue;
		tell_event(&writer, &event->event);
		tell_totals(&writer, event);
	}
	tell_collections(&writer);
	tell_cost(&writer);
	if (scope == PI_OVERVIEW_FILE)
		tell_file(&writer);
	else
		tell_other_events(&writer);
	if (scan->tasks)
		tell_tasks(&writer);
	/* A event counts has a total of its own, as have tasks. */
	if (scan->event && !pi_has_annotations(scan->event) && !pi_event_counts_type(scan->event) &&
	    pi_query_has_filters(&scan->query))
		tell_selection(&writer);
	tell_notes(&writer);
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
	if (scan->query.from_ns > summary->last_ns - summary->start_ns &&
	    !pi_period_is_set(&scan->query.period))
		return "the recording ends before --from; 'pinspect info' gives its length";
	if (event->counts.samples > 0 && scan->query.frames.focus.count > 0)
		return "none has the function of --focus, which takes a whole name or a pattern "
		       "such as '*Cart.total'";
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
	if (event->event.traits & PI_TRAIT_NATIVE_BLOCKS)
		return event->event.traits & PI_TRAIT_SURVIVORS
			       ? summary->processes.count == 0
					 ? "no process with our library allocated enough"
					 : "every sampled block was freed, or was young at the end"
			       : "too few bytes were allocated, or the program has an allocator of "
				 "its own linked in";
	if (event->event.traits & PI_TRAIT_SURVIVORS)
		return "no sampled object survived a garbage collection and lived until the end";
	if (event->event.traits & PI_TRAIT_LOCK_WAITS)
		return "no thread waited for a lock. Conditions and native semaphores do not "
		       "count, "
		       "but show in the event wall";
	if (event->event.unit == PI_UNIT_WAIT_NS)
		return "no thread was seen waiting for a lock";
	if (event->event.traits & COUNTED)
		return summary->note_count ? "none was counted; the recording's notes may say why"
					   : "there was none";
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
