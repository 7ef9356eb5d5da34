#include "read/views/tasks/task_table.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "read/text/figures.h"

#define COUNT 11
#define TIME 8
#define VALUE 13

static void print_cell(FILE *out, int width, const char *text)
{
	pi_print_figure(out, width, text);
	fputs("  ", out);
}

static void print_name(FILE *out, const char *name, const char *domain)
{
	pi_print_safe(out, *name ? name : "[unnamed]");
	if (*domain && domain != name) {
		fputs(" [", out);
		pi_print_safe(out, domain);
		fputc(']', out);
	}
}

static size_t rows_shown(size_t count, size_t limit)
{
	return limit ? PI_MIN(limit, count) : count;
}

static void print_rest(FILE *out, size_t count, size_t limit)
{
	if (rows_shown(count, limit) < count)
		fprintf(out, "... %s more (-n 0 shows all)\n", pi_count_figure(count - limit).text);
}

static void print_task(FILE *out, const struct pi_summary *summary, const struct pi_task_row *row)
{
	const uint64_t times[] = {
		row->total_ns,		row->self_ns,
		row->median_ns,		row->p99_ns,
		row->durations.longest, pi_since_start(summary, row->longest_start_ns)
	};

	print_cell(out, COUNT, pi_count_figure(row->durations.count).text);
	for (size_t i = 0; i < PI_COUNT(times); i++)
		print_cell(out, TIME,
			   row->durations.count ? pi_duration_figure(times[i]).text : "-");
	print_name(out, row->name, row->domain);
	if (row->kind != PI_TASK_NESTED)
		fprintf(out, " (%s)", pi_span_kind_name(row->kind));
	if (row->partial)
		fprintf(out, ", and %s without an end", pi_count_figure(row->partial).text);
	fputc('\n', out);
}

static void print_tasks(FILE *out, const struct pi_task_report *report, size_t limit)
{
	size_t count = report->rows.all.count;

	fprintf(out, "\n%*s  %*s  %*s  %*s  %*s  %*s  %*s  Task\n", COUNT, "Count", TIME, "Total",
		TIME, "Self", TIME, "Median", TIME, "p99", TIME, "Max", TIME, "Max at");
	for (size_t i = 0; i < rows_shown(count, limit); i++)
		print_task(out, &report->scan->summary, &report->rows.all.items[i]);
	print_rest(out, count, limit);
}

static void print_markers(FILE *out, const struct pi_tally *markers, size_t limit)
{
	fprintf(out, "\n%*s  Marker\n", COUNT, "Count");
	for (size_t i = 0; i < rows_shown(markers->sums.count, limit); i++) {
		const struct pi_mark_key *key = markers->sums.items[i].key;
		print_cell(out, COUNT, pi_count_figure(markers->sums.items[i].value).text);
		print_name(out, key->name, key->domain);
		fputc('\n', out);
	}
	print_rest(out, markers->sums.count, limit);
}

static void print_value(FILE *out, struct pi_counter_value value)
{
	bool negative = value.form == PI_NUMBER_SIGNED && (int64_t)value.bits < 0;
	char text[40];

	if (value.form == PI_NUMBER_REAL)
		snprintf(text, sizeof(text), "%.7g", pi_counter_real(value));
	else
		snprintf(text, sizeof(text), "%s%s", negative ? "-" : "",
			 pi_count_figure(negative ? 0 - value.bits : value.bits).text);
	print_cell(out, VALUE, text);
}

/* A bar for the greatest value of each slot. */
static void print_course(FILE *out, const struct pi_counter_row *row, size_t slots)
{
	static const char *const bars[] = { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
	double least = pi_counter_real(row->least), range = pi_counter_real(row->greatest) - least;
	double held = NAN;

	for (const struct pi_counter_slot *slot = row->slots; slot < row->slots + slots; slot++) {
		double shown = slot->used ? slot->greatest : held;
		double height = range > 0 ? (shown - least) / range : shown - least;
		held = slot->used ? slot->last : held;
		fputs(height >= 0 && height <= 1 ? bars[lround(height * 7)] : " ", out);
	}
	fputs("  ", out);
}

static void print_counters(FILE *out, const struct pi_task_report *report, size_t limit)
{
	uint64_t slot_ns = report->counters.items[0].slot_ns;
	size_t slots = report->length_ns / slot_ns + 1;

	fprintf(out, "\n%*s  %*s  %*s  %*s  %-*s  Counter\n", COUNT, "Updates", VALUE, "Min", VALUE,
		"Max", VALUE, "Last", (int)slots, "Over time");
	for (size_t i = 0; i < rows_shown(report->counters.count, limit); i++) {
		const struct pi_counter_row *row = &report->counters.items[i];
		print_cell(out, COUNT, pi_count_figure(row->updates).text);
		print_value(out, row->least);
		print_value(out, row->greatest);
		print_value(out, row->last);
		print_course(out, row, slots);
		print_name(out, row->name, row->domain);
		if (report->scan->summary.processes.count > 1)
			fprintf(out, " [pid=%" PRIu32 "]", row->pid);
		fputc('\n', out);
	}
	print_rest(out, report->counters.count, limit);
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
	else
		fprintf(out, "\nNo tasks: %s.\n",
			pi_query_has_filters(&report->scan->query) ? "the filters match none"
								   : "the program began none");
	if (report->markers.sums.count > 0)
		print_markers(out, &report->markers, limit);
	if (report->counters.count > 0)
		print_counters(out, report, limit);
	print_faults(out, &report->tasks);
}
