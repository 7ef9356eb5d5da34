#include "read/views/profile/event_counts_table.h"

#include <inttypes.h>

#include "base/text.h"
#include "read/text/figures.h"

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

static void print_row(FILE *out, const struct pi_event_counts *census, const struct pi_sum *sum)
{
	const struct pi_event_counts_key *key = sum->key;

	fprintf(out, "%6.2f%% %13s  ", pi_percent(sum->value, census->total),
		pi_count_figure(sum->value).text);
	print_kind(out, key);
	if (key->who) {
		fputs("  [", out);
		pi_print_safe(out, key->who);
		fprintf(out, "%s%s=%" PRIu32 "]", *key->who ? " " : "",
			census->scan->query.grouping == PI_GROUP_THREADS ? "tid" : "pid", key->id);
	}
	fputc('\n', out);
}

void pi_print_event_counts(FILE *out, const struct pi_event_counts *census, size_t limit)
{
	const struct pi_scan *scan = census->scan;
	size_t count = census->tally.sums.count, shown = limit ? PI_MIN(limit, count) : count;

	if (count == 0) {
		fprintf(out, "\nNo %s: %s.\n", scan->event->event.name,
			pi_query_has_filters(&scan->query) ? "the filters match none"
							   : "the recording has none");
		return;
	}
	fprintf(out, "\n%7s %13s  Kind\n", "Share", "Count");
	for (size_t i = 0; i < shown; i++)
		print_row(out, census, &census->tally.sums.items[i]);
	if (shown < count)
		fprintf(out, "%23s... %s more (-n 0 shows all)\n", "",
			pi_count_figure(count - shown).text);
	if (count > 1)
		fprintf(out, "%7s %13s  in all\n", "", pi_count_figure(census->total).text);
}
