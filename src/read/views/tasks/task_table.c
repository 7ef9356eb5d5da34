/* The report of the event `itt`. */
#include "read/views/tasks/task_report.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "read/text/table.h"

#define COUNT 11
#define TIME 9
#define VALUE 14

static void print_name(FILE *out, const char *name, const char *domain)
{
	pi_print_safe(out, *name ? name : "[unnamed]");
	if (*domain && domain != name) {
		fputs(" [", out);
		pi_print_safe(out, domain);
		fputc(']', out);
	}
}

static void print_task(struct pi_table *table, const struct pi_summary *summary,
		       const struct pi_task_row *row)
{
	const uint64_t times[] = {
		row->total_ns,		row->self_ns,
		row->median_ns,		row->p99_ns,
		row->durations.longest, pi_since_start(summary, row->longest_start_ns)
	};
	FILE *out = table->out;

	pi_table_cell(table, pi_count_figure(row->durations.count).text);
	for (size_t i = 0; i < PI_COUNT(times); i++)
		pi_table_cell(table,
			      row->durations.count ? pi_duration_figure(times[i]).text : "-");
	print_name(out, row->name, row->domain);
	if (row->kind != PI_TASK_NESTED)
		fprintf(out, " (%s)", pi_span_kind_name(row->kind));
	if (row->failed)
		fprintf(out, ", %s of them failed", pi_count_figure(row->failed).text);
	if (row->partial)
		fprintf(out, ", and %s without an end", pi_count_figure(row->partial).text);
	fputc('\n', out);
}

static void print_tasks(FILE *out, const struct pi_task_report *report, size_t limit)
{
	size_t count = report->rows.all.count;
	struct pi_table table = { .out = out,
				  .columns = { { "Count", COUNT },
					       { "Total", TIME },
					       { "Self", TIME },
					       { "Median", TIME },
					       { "p99", TIME },
					       { "Max", TIME },
					       { "Max at", TIME } } };

	fputc('\n', out);
	pi_table_head(&table, "Task");
	for (size_t i = 0; i < pi_rows_shown(count, limit); i++)
		print_task(&table, &report->scan->summary, &report->rows.all.items[i]);
	pi_table_more(&table, count, limit);
}

static void print_markers(FILE *out, const struct pi_tally *markers, size_t limit)
{
	struct pi_table table = { .out = out, .columns = { { "Count", COUNT } } };

	fputc('\n', out);
	pi_table_head(&table, "Marker");
	for (size_t i = 0; i < pi_rows_shown(markers->sums.count, limit); i++) {
		const struct pi_mark_key *key = markers->sums.items[i].key;
		pi_table_cell(&table, pi_count_figure(markers->sums.items[i].value).text);
		print_name(out, key->name, key->domain);
		fputc('\n', out);
	}
	pi_table_more(&table, markers->sums.count, limit);
}

static void print_value(struct pi_table *table, struct pi_counter_value value)
{
	bool negative = value.form == PI_NUMBER_SIGNED && (int64_t)value.bits < 0;
	char text[40];

	if (value.form == PI_NUMBER_REAL)
		snprintf(text, sizeof(text), "%.7g", pi_counter_real(value));
	else
		snprintf(text, sizeof(text), "%s%s", negative ? "-" : "",
			 pi_count_figure(negative ? 0 - value.bits : value.bits).text);
	pi_table_cell(table, text);
}

/* A bar for the greatest value of each slot. */
static void print_course(struct pi_table *table, const struct pi_counter_row *row, size_t slots)
{
	static const char *const bars[] = { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
	double least = pi_counter_real(row->least), range = pi_counter_real(row->greatest) - least;
	double held = NAN;
	char text[PI_COUNT(row->slots) * sizeof("█")] = "", *end = text;

	for (const struct pi_counter_slot *slot = row->slots; slot < row->slots + slots; slot++) {
		double shown = slot->used ? slot->greatest : held;
		double height = range > 0 ? (shown - least) / range : shown - least;
		held = slot->used ? slot->last : held;
		end = stpcpy(end, height >= 0 && height <= 1 ? bars[lround(height * 7)] : " ");
	}
	pi_table_cell(table, text);
}

static void print_counters(FILE *out, const struct pi_task_report *report, size_t limit)
{
	uint64_t slot_ns = report->counters.items[0].slot_ns;
	size_t slots = report->length_ns / slot_ns + 1;
	struct pi_table table = { .out = out,
				  .columns = { { "Updates", COUNT },
					       { "Min", VALUE },
					       { "Max", VALUE },
					       { "Last", VALUE },
					       { "Over time", (int)slots + 1 } } };

	fputc('\n', out);
	pi_table_head(&table, "Counter");
	for (size_t i = 0; i < pi_rows_shown(report->counters.count, limit); i++) {
		const struct pi_counter_row *row = &report->counters.items[i];
		pi_table_cell(&table, pi_count_figure(row->updates).text);
		print_value(&table, row->least);
		print_value(&table, row->greatest);
		print_value(&table, row->last);
		print_course(&table, row, slots);
		print_name(out, row->name, row->domain);
		if (report->scan->summary.processes.count > 1)
			fprintf(out, " [pid=%" PRIu32 "]", row->pid);
		fputc('\n', out);
	}
	pi_table_more(&table, report->counters.count, limit);
	fprintf(out, "A bar is the greatest value in %s.\n", pi_duration_figure(slot_ns).text);
}

static void print_faults(FILE *out, const struct pi_tasks *tasks)
{
	if (tasks->unmatched_ends || tasks->unfinished || tasks->lost_ends) {
		fprintf(out, "\nUnbalanced: %s ended without a begin, %s never ended",
			pi_count_figure(tasks->unmatched_ends).text,
			pi_count_figure(tasks->unfinished).text);
		if (tasks->lost_ends)
			fprintf(out, ", %s lost their end", pi_count_figure(tasks->lost_ends).text);
		fputs(".\n", out);
	}
	if (tasks->pauses)
		fprintf(out, "\nThe program paused or ended its recording %s %s.\n",
			pi_count_figure(tasks->pauses).text, tasks->pauses == 1 ? "time" : "times");
}

void pi_print_tasks(FILE *out, const struct pi_task_report *report, size_t limit)
{
	if (report->rows.all.count > 0)
		print_tasks(out, report, limit);
	else if (pi_is_itt(report->scan->event))
		fprintf(out, "\nNo tasks: %s.\n",
			pi_query_has_filters(&report->scan->query) ? "the filters match none"
								   : "the program began none");
	if (report->markers.sums.count > 0)
		print_markers(out, &report->markers, limit);
	if (report->counters.count > 0)
		print_counters(out, report, limit);
	print_faults(out, &report->tasks);
}
