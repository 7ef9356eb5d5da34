#include "read/views/profile/report.h"

#include <inttypes.h>

#include "base/text.h"
#include "format/flow.h"
#include "read/text/colour.h"
#include "read/text/figures.h"

/* Indentation starts again after so many levels, or a deep stack would be mostly spaces. */
#define INDENT_LEVELS 32
#define STATE_WIDTH 8
#define CPI_WIDTH 9

/* A ratio of fewer samples is mostly chance. */
#define FEWEST_FOR_CPI 10

struct table {
	FILE *out;
	const struct pi_scan *scan;
	int width;		       /* of a value */
	const struct pi_split *splits; /* if not NULL, each state that occurs has a column */
};

static const char *unit_name(const struct pi_scan *scan)
{
	if (scan->event && (scan->event->event.traits & PI_TRAIT_INSTRUCTIONS))
		return pi_metric_name(PI_METRIC_INSTRUCTIONS);
	return scan->query.metric == PI_METRIC_NS ? "time" : pi_metric_name(scan->query.metric);
}

static struct table begin_table(FILE *out, const struct pi_scan *scan)
{
	size_t width =
		scan->query.metric == PI_METRIC_NS ? 9 : strlen(pi_count_figure(scan->total).text);

	width = PI_MAX(width, strlen(unit_name(scan)));
	fputc('\n', out);
	return (struct table){ .out = out, .scan = scan, .width = (int)PI_MAX(width, 7) };
}

static void print_heading(const struct table *table, const char *name)
{
	fprintf(table->out, "%7s %*s  ", name, table->width, unit_name(table->scan));
}

static void print_value(const struct table *table, uint64_t value)
{
	bool timed = table->scan->query.metric == PI_METRIC_NS;
	struct pi_figure figure = (timed ? pi_duration_figure : pi_count_figure)(value);

	if (value == 0) {
		fprintf(table->out, "%7s %*s  ", "-", table->width, "-");
		return;
	}
	double percent = pi_percent(value, table->scan->total);
	pi_colour(table->out, percent >= 10 ? PI_RED : percent >= 2 ? PI_YELLOW : PI_PLAIN);
	fprintf(table->out, "%6.2f%% ", percent);
	pi_colour(table->out, PI_PLAIN);
	pi_print_figure(table->out, table->width, figure.text);
	fputs("  ", table->out);
}

static bool has_column(const struct table *table, unsigned state)
{
	return table->splits && table->scan->states[state] > 0;
}

static void print_split(const struct table *table, const struct pi_row *row)
{
	for (unsigned state = 0; state < PI_STATES; state++) {
		if (!has_column(table, state))
			continue;

		uint64_t value = table->splits[row->split].states[state];
		if (value == 0)
			fprintf(table->out, "%*s  ", STATE_WIDTH, "-");
		else
			fprintf(table->out, "%*.1f%%  ", STATE_WIDTH - 1,
				pi_percent(value, row->total));
	}
}

/* From samples of the selected event and of its partner. */
static void print_cpi(const struct table *table, uint64_t own, uint64_t partner)
{
	const struct pi_event_record *event = &table->scan->event->event;

	if (PI_MIN(own, partner) < FEWEST_FOR_CPI) {
		fprintf(table->out, "%*s  ", CPI_WIDTH, "-");
		return;
	}

	double ratio = (double)own * (double)event->interval /
		       ((double)partner * (double)table->scan->partner->event.interval);
	fprintf(table->out, "%*.2f  ", CPI_WIDTH,
		strcmp(event->name, "cycles") == 0 ? ratio : 1 / ratio);
}

static void print_label(const struct table *table, uint32_t id)
{
	const struct pi_label *label = pi_label(&table->scan->labels, id);
	const char *module =
		label->kind == PI_FUNCTION_KERNEL && !*label->module ? "kernel" : label->module;

	pi_print_safe(table->out, label->text);
	/* Code without a symbol is already named for its module. */
	if (*module && label->kind != PI_LABEL_UNSAMPLED &&
	    (strncmp(label->text, module, strlen(module)) != 0 ||
	     label->text[strlen(module)] != '+')) {
		pi_colour(table->out, PI_FAINT);
		fputs("  (", table->out);
		pi_print_safe(table->out, module);
		fputc(')', table->out);
		pi_colour(table->out, PI_PLAIN);
	}
	fputc('\n', table->out);
}

static void print_remark_margin(const struct table *table, int columns)
{
	fprintf(table->out, "%*s",
		columns * (table->width + 10 + (table->scan->partner ? CPI_WIDTH + 2 : 0)), "");
	for (unsigned state = 0; state < PI_STATES; state++)
		if (has_column(table, state))
			fprintf(table->out, "%*s  ", STATE_WIDTH, "");
}

/* Gives the row after the group's last. */
static const struct pi_row *print_group(const struct table *table, const struct pi_row *row,
					const struct pi_row *end, size_t limit)
{
	const char *indent = row->group ? "  " : "";
	size_t count = 0;

	for (uint32_t group = row->group; row < end && row->group == group; row++) {
		bool is_heading = row->label == group;
		if (!is_heading && ++count > limit)
			continue;
		print_value(table, row->self);
		print_value(table, row->total);
		print_split(table, row);
		if (table->scan->partner) {
			print_cpi(table, row->self, row->partner_self);
			print_cpi(table, row->total, row->partner_total);
		}
		fputs(is_heading ? "" : indent, table->out);
		print_label(table, row->label);
	}
	if (count > limit) {
		print_remark_margin(table, 2);
		fprintf(table->out, "%s... %s more (-n 0 shows all)\n", indent,
			pi_count_figure(count - limit).text);
	}
	return row;
}

void pi_print_flat(FILE *out, const struct pi_scan *scan, const struct pi_flat *flat, size_t limit)
{
	struct table table = begin_table(out, scan);

	table.splits = flat->splits.items;
	print_heading(&table, "Self");
	print_heading(&table, "Total");
	for (unsigned state = 0; state < PI_STATES; state++)
		if (has_column(&table, state))
			fprintf(out, "%*s  ", STATE_WIDTH, pi_state_name(state));
	if (scan->partner)
		fprintf(out, "%*s  %*s  ", CPI_WIDTH, "Self CPI", CPI_WIDTH, "Total CPI");
	fputs("Function\n", out);
	for (size_t i = 0; i < flat->rows.count;) {
		const struct pi_row *rows = flat->rows.items;
		if (i > 0)
			fputc('\n', out);
		i = (size_t)(print_group(&table, rows + i, rows + flat->rows.count,
					 limit ? limit : SIZE_MAX) -
			     rows);
	}
}

void pi_print_pruned_tree(FILE *out, const struct pi_scan *scan, const struct pi_tree *tree,
			  const struct pi_pruned_tree *outline, bool inverted)
{
	struct table table = begin_table(out, scan);

	if (!inverted)
		print_heading(&table, "Self");
	print_heading(&table, "Total");
	fputs(inverted ? "Function, then its callers\n" : "Function, then what it calls\n", out);
	for (size_t i = 1; i < outline->count; i++) {
		const struct pi_branch *branch = &outline->branches[i];
		const struct pi_node *node = &tree->nodes.items[branch->node];
		uint32_t level = branch->depth - 1, indent = level % INDENT_LEVELS;
		if (!inverted)
			print_value(&table, node->self);
		print_value(&table, branch->total);
		if (level > indent)
			fprintf(out, "+%" PRIu32 " ", level - indent);
		fprintf(out, "%*s", (int)indent * 2, "");
		print_label(&table, node->label);
	}
	if (outline->omitted > 0) {
		print_remark_margin(&table, inverted ? 1 : 2);
		fprintf(out, "... %s more, below --min-percent or --depth\n",
			pi_count_figure(outline->omitted).text);
	}
}
