/* The report of an event whose records are counted. */
#include "read/views/profile/event_counts.h"

#include <inttypes.h>

#include "base/text.h"
#include "read/text/table.h"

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

static void print_row(struct pi_table *table, const struct pi_event_counts *counts,
		      const struct pi_sum *sum)
{
	const struct pi_event_counts_key *key = sum->key;
	FILE *out = table->out;

	pi_table_printf(table, "%.2f%%", pi_percent(sum->value, counts->total));
	pi_table_cell(table, pi_count_figure(sum->value).text);
	print_kind(out, key);
	if (key->who) {
		fputs("  [", out);
		pi_print_safe(out, key->who);
		fprintf(out, "%s%s=%" PRIu32 "]", *key->who ? " " : "",
			counts->scan->query.grouping == PI_GROUP_THREADS ? "tid" : "pid", key->id);
	}
	fputc('\n', out);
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
}
