/* The report of an event whose records are counted. */
#include "read/views/profile/event_counts.h"

#include <inttypes.h>

#include "base/text.h"
#include "read/text/table.h"

/* The kernel's own errors for a call that a signal has interrupted. */
#define FIRST_RESTART 512
#define LAST_RESTART 516

static void print_kind(FILE *out, const struct pi_event_counts_key *key)
{
	if (key->type == PI_RECORD_HOOK)
		fprintf(out, "major %" PRId32 ", minor %" PRId32, key->code, key->minor);
	else if (key->type == PI_RECORD_PAGE_FAULT)
		fputs("page fault", out);
	else if (key->type == PI_RECORD_SYSCALL && !key->name[0])
		fprintf(out, "system call %" PRId32, key->code);
	else
		pi_print_safe(out, key->name);
}

static void print_name(FILE *out, const struct pi_event_counts *counts,
		       const struct pi_event_counts_key *key)
{
	print_kind(out, key);
	if (key->who) {
		fputs("  [", out);
		pi_print_safe(out, key->who);
		fprintf(out, "%s%s=%" PRIu32 "]", *key->who ? " " : "",
			counts->scan->query.grouping == PI_GROUP_THREADS ? "tid" : "pid", key->id);
	}
}

static void print_row(struct pi_table *table, const struct pi_event_counts *counts,
		      const struct pi_sum *sum)
{
	pi_table_printf(table, "%.2f%%", pi_percent(sum->value, counts->total));
	pi_table_cell(table, pi_count_figure(sum->value).text);
	print_name(table->out, counts, sum->key);
	fputc('\n', table->out);
}

static void print_errors(FILE *out, const struct pi_tally *errors)
{
	for (size_t i = 0; i < errors->sums.count; i++) {
		uint32_t error = *(const uint32_t *)errors->sums.items[i].key;
		bool restarts = error >= FIRST_RESTART && error <= LAST_RESTART;
		const char *name = restarts ? "ERESTART" : strerrorname_np((int)error);

		fprintf(out, "%s%s ", i ? ", " : ": ",
			pi_count_figure(errors->sums.items[i].value).text);
		if (name)
			fputs(name, out);
		else
			fprintf(out, "errno %" PRIu32, error);
	}
}

static void print_results(struct pi_table *table, const struct pi_event_counts *counts,
			  const struct pi_map_slot *row)
{
	static const double percents[] = { 50, 99 };
	const struct pi_syscall_results *results = row->pointer;

	pi_table_cell(table, pi_duration_figure(results->total_ns).text);
	for (size_t i = 0; i < PI_COUNT(percents); i++) {
		uint64_t ns;

		pi_table_cell(table, pi_durations_percentile(&results->durations, percents[i], &ns)
					     ? pi_duration_figure(ns).text
					     : "");
	}
	pi_table_cell(table, pi_duration_figure(results->durations.longest).text);
	pi_table_cell(table, pi_count_figure(results->failures).text);
	print_name(table->out, counts, (const void *)(uintptr_t)row->key);
	print_errors(table->out, &results->errors);
	fputc('\n', table->out);
}

static int by_time(const void *left, const void *right)
{
	const struct pi_syscall_results *a = ((const struct pi_map_slot *)left)->pointer,
					*b = ((const struct pi_map_slot *)right)->pointer;

	return (a->total_ns < b->total_ns) - (a->total_ns > b->total_ns);
}

static void print_latencies(FILE *out, const struct pi_event_counts *counts, size_t limit)
{
	struct pi_table table = { .out = out,
				  .columns = { { "Total", 9 },
					       { "Median", 9 },
					       { "p99", 9 },
					       { "Max", 9 },
					       { "Errors", 9 } } };
	PI_CLEANUP(free)
	struct pi_map_slot *rows = calloc(counts->results.count + 1, sizeof(*rows));
	size_t count = 0;

	for (struct pi_map_slot *slot = NULL; rows && (slot = pi_map_next(&counts->results, slot));)
		rows[count++] = *slot;
	if (count == 0)
		return;
	qsort(rows, count, sizeof(*rows), by_time);
	fputc('\n', out);
	pi_table_head(&table, "System call");
	for (size_t i = 0; i < pi_rows_shown(count, limit); i++)
		print_results(&table, counts, &rows[i]);
	pi_table_more(&table, count, limit);
}

void pi_print_event_counts(FILE *out, const struct pi_event_counts *counts, size_t limit)
{
	const struct pi_scan *scan = counts->scan;
	size_t count = counts->tally.sums.count;
	struct pi_table table = { .out = out, .columns = { { "Share", 7 }, { "Count", 13 } } };

	if (count == 0) {
		fprintf(out, "\nNo %s: %s.\n", scan->event->event.name,
			pi_query_has_filters(&scan->query) ? "the filters match none"
							   : "the recording has none");
		return;
	}
	fputc('\n', out);
	pi_table_head(&table, "Kind");
	for (size_t i = 0; i < pi_rows_shown(count, limit); i++)
		print_row(&table, counts, &counts->tally.sums.items[i]);
	pi_table_more(&table, count, limit);
	if (count > 1) {
		pi_table_cell(&table, "");
		pi_table_cell(&table, pi_count_figure(counts->total).text);
		pi_table_end(&table, "in all");
	}
	if (pi_event_counts_type(scan->event) == PI_RECORD_SYSCALL)
		print_latencies(out, counts, limit);
}
