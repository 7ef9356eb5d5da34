#include "read/views/sched/schedule_table.h"

#include <inttypes.h>

#include "base/text.h"
#include "read/text/table.h"

#define UNAVAILABLE "unavailable"
#define CELL 12
#define TIME 16

static void print_cell(struct pi_table *table, bool known, struct pi_figure figure)
{
	pi_table_cell(table, known ? figure.text : UNAVAILABLE);
}

static void print_time(struct pi_table *table, const struct pi_activity *activity, uint64_t ns)
{
	if (activity->has & PI_HAS_TIMES)
		pi_table_printf(table, "%s %5.1f%%", pi_duration_figure(ns).text,
				pi_percent(ns, pi_activity_length(activity)));
	else
		pi_table_cell(table, UNAVAILABLE);
}

/* A thread may well have had no switch or interrupt, so it is the recording that says whether they
 * are `recorded`. */
static void print_activity(struct pi_table *table, const struct pi_activity *activity,
			   unsigned recorded)
{
	print_time(table, activity, activity->times.running_ns);
	print_time(table, activity, activity->times.runnable_ns);
	print_time(table, activity, activity->times.blocked_ns);
	print_cell(table, activity->has & PI_HAS_TIMES, pi_count_figure(activity->times.switches));
	print_cell(table, recorded & PI_HAS_SWITCHES, pi_count_figure(activity->preemptions));
	print_cell(table, recorded & PI_HAS_INTERRUPTS, pi_count_figure(activity->interrupts));
	print_cell(table, recorded & PI_HAS_INTERRUPTS, pi_duration_figure(activity->interrupt_ns));
}

static void print_name(FILE *out, const char *name, const char *kind, uint32_t id)
{
	fputc('[', out);
	pi_print_safe(out, name);
	fprintf(out, "%s%s=%" PRIu32 "]", *name ? " " : "", kind, id);
}

static void print_row(struct pi_table *table, const struct pi_scan *scan,
		      const struct pi_schedule_row *row)
{
	bool by_thread = scan->query.grouping != PI_GROUP_PROCESSES;
	FILE *out = table->out;

	print_activity(table, &row->activity, scan->summary.activity.has);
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
	size_t count = schedule->rows.count;
	struct pi_table table = { .out = out,
				  .columns = { { "Running", TIME - 1 },
					       { "Runnable", TIME },
					       { "Blocked", TIME },
					       { "Switches", CELL },
					       { "Preempted", CELL },
					       { "Interrupts", CELL },
					       { "Their time", CELL } } };

	if (count == 0) {
		fprintf(out, "\nNo threads: %s.\n",
			scan->summary.activity.has ? "the filters match none"
						   : "the recording has no times of any");
		return;
	}
	fputc('\n', out);
	pi_table_head(&table, scan->query.grouping == PI_GROUP_PROCESSES ? "Process" : "Thread");
	for (size_t i = 0; i < pi_rows_shown(count, limit); i++)
		print_row(&table, scan, &schedule->rows.items[i]);
	pi_table_more(&table, count, limit);
	if (count > 1) {
		print_activity(&table, &schedule->total, scan->summary.activity.has);
		fprintf(out, "all %s\n", pi_count_figure(count).text);
	}
	if (schedule->estimated)
		fputs("\nTimes and switches that were measured across an end of the range are "
		      "shared out in proportion.\n",
		      out);
}
