#include "read/views/profile/live_table.h"

#include <string.h>

#include "base/text.h"
#include "read/query/lookup.h"
#include "read/query/tree.h"
#include "read/text/figures.h"
#include "read/views/profile/report.h"

#define LEAST_CALLER_PERCENT 2
#define ROWS_A_GROUP 4

static void print_head(FILE *out, const struct pi_scan *scan)
{
	const struct pi_counts *counts = &scan->event->counts;

	pi_print_safe(out, scan->event->event.name);
	fprintf(out, ": %s samples", pi_count_figure(scan->samples).text);
	if (pi_is_timed(scan->event))
		fprintf(out, ", %s",
			pi_duration_figure(scan->samples * scan->event->event.interval).text);
	fprintf(out, "; %.1f%% lost, %.1f%% with a partial stack\n",
		pi_percent(counts->lost, counts->samples + counts->lost),
		pi_percent(counts->broken + counts->truncated, counts->samples));
}

static int show_callers(const struct pi_live_table *table, struct pi_scan *scan, FILE *out,
			struct pi_err *err)
{
	struct pi_pruned_tree_rules rules = { .least_percent = LEAST_CALLER_PERCENT };
	struct pi_tree tree = { 0 }, callers = { 0 };
	struct pi_pruned_tree pruned = { 0 };
	const char *name = NULL;
	int rc = pi_tree_build(&tree, scan, err) ?: pi_lookup_name(&scan->labels, table->chosen, &name, err) ?: pi_tree_build_callers(&callers, &tree, &scan->labels, name, err) ?: pi_pruned_tree_build(&pruned, &callers, &scan->labels, rules, err);

	if (rc == 0) {
		print_head(out, scan);
		pi_print_pruned_tree(out, scan, &callers, &pruned, true);
	}
	free(pruned.branches);
	pi_tree_clear(&callers);
	pi_tree_clear(&tree);
	return rc;
}

/* Keeps the rows that fit, so that each is one line. */
static void trim(struct pi_flat *flat, size_t room)
{
	size_t kept = 0;

	for (size_t i = 0, in_group = 0; i < flat->rows.count && kept < room; i++) {
		const struct pi_row *row = &flat->rows.items[i];

		in_group = row->label == row->group ? 0 : in_group + 1;
		if (!row->group || in_group <= ROWS_A_GROUP)
			flat->rows.items[kept++] = *row;
	}
	flat->rows.count = kept;
}

int pi_live_table_show(struct pi_live_table *table, struct pi_scan *scan, FILE *out,
		       struct pi_err *err)
{
	struct pi_flat flat = { 0 };

	if (table->shows_callers && table->chosen)
		return show_callers(table, scan, out, err);

	int rc = pi_flat_build(&flat, scan, table->order, err);
	free(pi_take(table->chosen));
	trim(&flat, table->rows);
	table->cursor = PI_MIN(table->cursor, PI_MAX(flat.rows.count, 1) - 1);
	if (rc == 0 && scan->event) {
		const struct pi_row *row = flat.rows.count ? &flat.rows.items[table->cursor] : NULL;

		table->chosen = row && row->label != row->group
					? strdup(pi_label(&scan->labels, row->label)->name)
					: NULL;
		print_head(out, scan);
		pi_print_flat(out, scan, &flat, 0, false);
	}
	pi_flat_clear(&flat);
	return rc;
}
