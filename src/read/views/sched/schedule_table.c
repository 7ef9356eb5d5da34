#include "read/views/sched/schedule_table.h"

#include <inttypes.h>

#include "base/text.h"
#include "read/text/figures.h"

#define UNAVAILABLE "unavailable"
#define CELL ((int)sizeof(UNAVAILABLE) - 1)
#define TIME 8 /* and a share of 7 */

static void print_cell(FILE *out, bool known, struct pi_figure figure)
{
	pi_print_figure(out, CELL, known ? figure.text : UNAVAILABLE);
	fputs("  ", out);
}

static void print_time(FILE *out, const struct pi_activity *activity, uint64_t ns)
{
	if (!(activity->has & PI_HAS_TIMES)) {
		fprintf(out, "%*s  ", TIME + 7, UNAVAILABLE);
		return;
	}
	pi_print_figure(out, TIME, pi_duration_figure(ns).text);
	fprintf(out, " %5.1f%%  ", pi_percent(ns, pi_activity_length(activity)));
}

/*
 * A thread may well have had no switch or interrupt, so it is the recording that says whether
 * they are `recorded`.
 */
static void print_activity(FILE *out, const struct pi_activity *activity, unsigned recorded)
{
	print_time(out, activity, activity->times.running_ns);
	print_time(out, activity, activity->times.runnable_ns);
	print_time(out, activity, activity->times.blocked_ns);
	print_cell(out, activity->has & PI_HAS_TIMES, pi_count_figure(activity->times.switches));
	print_cell(out, recorded & PI_HAS_SWITCHES, pi_count_figure(activity->preemptions));
	print_cell(out, recorded & PI_HAS_INTERRUPTS, pi_count_figure(activity->interrupts));
	print_cell(out, recorded & PI_HAS_INTERRUPTS, pi_duration_figure(activity->interrupt_ns));
}

static void print_name(FILE *out, const char *name, const char *kind, uint32_t id)
{
	fputc('[', out);
	pi_print_safe(out, name);
	fprintf(out, "%s%s=%" PRIu32 "]", *name ? " " : "", kind, id);
}

static void print_row(FILE *out, const struct pi_scan *scan, const struct pi_schedule_row *row)
{
	bool by_thread = scan->query.grouping != PI_GROUP_PROCESSES;

	print_activity(out, &row->activity, scan->summary.activity.has);
	if (by_thread)
		print_name(out, row->thread, "tid", row->tid);
	if (!by_thread || scan->summary.processes.count > 1) {
		fputs(by_thread ? " " : "", out);
		print_name(out, row->process, "pid", row->pid);
	}
	fputc('\n', out);
}

void pi_print_schedule(FILE *out, const struct pi_scan *scan, size_t limit)
{
	const struct pi_schedule *schedule = &scan->schedule;
	size_t count = schedule->rows.count, shown = limit ? PI_MIN(limit, count) : count;

	if (count == 0) {
		fprintf(out, "\nNo threads: %s.\n",
			scan->summary.activity.has ? "the filters match none"
						   : "the recording has no times of any");
		return;
	}
	fprintf(out, "\n%*s  %*s  %*s  %*s  %*s  %*s  %*s  %s\n", TIME + 7, "Running", TIME + 7,
		"Runnable", TIME + 7, "Blocked", CELL, "Switches", CELL, "Preempted", CELL,
		"Interrupts", CELL, "Their time",
		scan->query.grouping == PI_GROUP_PROCESSES ? "Process" : "Thread");
	for (size_t i = 0; i < shown; i++)
		print_row(out, scan, &schedule->rows.items[i]);
	if (shown < count)
		fprintf(out, "%*s... %s more (-n 0 shows all)\n", 3 * (TIME + 9) + 4 * (CELL + 2),
			"", pi_count_figure(count - shown).text);
	if (count > 1) {
		print_activity(out, &schedule->total, scan->summary.activity.has);
		fprintf(out, "all %s\n", pi_count_figure(count).text);
	}
	if (schedule->estimated)
		fputs("\nTimes and switches that were measured across an end of the range are "
		      "shared out in proportion.\n",
		      out);
}
