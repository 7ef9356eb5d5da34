#include "read/views/profile/report.h"

#include <inttypes.h>

#include "base/text.h"
#include "format/branch_trace.h"
#include "read/text/colour.h"
#include "read/text/table.h"

/* Indentation starts again after so many levels, or a deep stack would be mostly spaces. */
#define INDENT_LEVELS 32
#define STATE_WIDTH 9
#define CPI_WIDTH 10

/* A ratio of fewer samples is mostly chance. */
#define FEWEST_FOR_CPI 10

struct table {
	struct pi_table text;
	const struct pi_scan *scan;
	const struct pi_split *splits; /* if not NULL, each state that occurs has a column */
};

static const char *unit_name(const struct pi_scan *scan)
{
	if (scan->event && (scan->event->event.traits & PI_TRAIT_INSTRUCTIONS))
		return pi_metric_names[PI_METRIC_INSTRUCTIONS];
	return scan->query.metric == PI_METRIC_NS ? "time" : pi_metric_names[scan->query.metric];
}

/* A share, and the value beside it. */
static void add_columns(struct table *table, const char *title)
{
	const struct pi_scan *scan = table->scan;
	size_t width =
		scan->query.metric == PI_METRIC_NS ? 9 : strlen(pi_count_figure(scan->total).text);

	width = PI_MAX(width, strlen(unit_name(scan)));
	pi_table_add(&table->text, title, table->text.columns[0].title ? 8 : 7);
	pi_table_add(&table->text, unit_name(scan), (int)PI_MAX(width, 7));
}

static void print_value(struct table *table, uint64_t value)
{
	bool timed = table->scan->query.metric == PI_METRIC_NS;
	struct pi_figure figure = (timed ? pi_duration_figure : pi_count_figure)(value);
	double percent = pi_percent(value, table->scan->total);

	pi_colour(table->text.out, percent >= 10 ? PI_RED : percent >= 2 ? PI_YELLOW : PI_PLAIN);
	pi_table_printf(&table->text, value ? "%.2f%%" : "-", percent);
	pi_colour(table->text.out, PI_PLAIN);
	pi_table_cell(&table->text, value ? figure.text : "-");
}

static bool has_column(const struct table *table, unsigned state)
{
	return table->splits && table->scan->states[state] > 0;
}

static void print_split(struct table *table, const struct pi_row *row)
{
	for (unsigned state = 0; state < PI_STATES; state++) {
		if (!has_column(table, state))
			continue;

		uint64_t value = table->splits[row->split].states[state];
		pi_table_printf(&table->text, value ? "%.1f%%" : "-",
				pi_percent(value, row->total));
	}
}

/* From samples of the selected event and of its partner. */
static void print_cpi(struct table *table, uint64_t own, uint64_t partner)
{
	const struct pi_event_record *event = &table->scan->event->event;

	if (PI_MIN(own, partner) < FEWEST_FOR_CPI) {
		pi_table_cell(&table->text, "-");
		return;
	}

	double ratio = (double)own * (double)event->interval /
		       ((double)partner * (double)table->scan->partner->event.interval);
	pi_table_printf(&table->text, "%.2f",
			strcmp(event->name, "cycles") == 0 ? ratio : 1 / ratio);
}

static void print_label(struct table *table, uint32_t id)
{
	const struct pi_label *label = pi_label(&table->scan->labels, id);
	const char *module = label->kind == PI_FUNCTION_KERNEL && !*label->module &&
					     !table->scan->query.detail.unit
				     ? "kernel"
				     : label->module;

	pi_print_safe(table->text.out, label->text);
	/* Code without a symbol is already named for its module. */
	if (*module && label->kind != PI_LABEL_UNSAMPLED &&
	    (strncmp(label->text, module, strlen(module)) != 0 ||
	     label->text[strlen(module)] != '+')) {
		pi_colour(table->text.out, PI_FAINT);
		fputs("  (", table->text.out);
		pi_print_safe(table->text.out, module);
		fputc(')', table->text.out);
		pi_colour(table->text.out, PI_PLAIN);
	}
	fputc('\n', table->text.out);
}

/* Returns the row after the group's last. */
static const struct pi_row *print_group(struct table *table, const struct pi_row *row,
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
		fputs(is_heading ? "" : indent, table->text.out);
		print_label(table, row->label);
	}
	table->text.indent = indent;
	pi_table_more(&table->text, count, limit);
	return row;
}

void pi_print_flat(FILE *out, const struct pi_scan *scan, const struct pi_flat *flat, size_t limit,
		   bool parts_groups)
{
	static const char *const units[] = { "Function", "Module", "Package", "Class" };
	struct table table = { { .out = out }, scan, flat->splits.items };

	add_columns(&table, "Self");
	add_columns(&table, "Total");
	for (unsigned state = 0; state < PI_STATES; state++)
		if (has_column(&table, state))
			pi_table_add(&table.text, pi_state_name(state), STATE_WIDTH);
	if (scan->partner) {
		pi_table_add(&table.text, "Self CPI", CPI_WIDTH);
		pi_table_add(&table.text, "Total CPI", CPI_WIDTH);
	}
	fputc('\n', out);
	pi_table_head(&table.text, units[scan->query.detail.unit]);
	for (size_t i = 0; i < flat->rows.count;) {
		const struct pi_row *rows = flat->rows.items;
		if (i > 0 && parts_groups)
			fputc('\n', out);
		i = (size_t)(print_group(&table, rows + i, rows + flat->rows.count,
					 limit ? limit : SIZE_MAX) -
			     rows);
	}
}

void pi_print_pruned_tree(FILE *out, const struct pi_scan *scan, const struct pi_tree *tree,
			  const struct pi_pruned_tree *pruned, bool inverted)
{
	struct table table = { { .out = out }, scan, NULL };

	if (!inverted)
		add_columns(&table, "Self");
	add_columns(&table, "Total");
	fputc('\n', out);
	pi_table_head(&table.text,
		      inverted ? "Function, then its callers" : "Function, then what it calls");
	for (size_t i = 1; i < pruned->count; i++) {
		const struct pi_branch *branch = &pruned->branches[i];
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
	if (pruned->omitted > 0) {
		pi_table_skip(&table.text);
		fprintf(out, "... %s more, below --min-percent or --depth\n",
			pi_count_figure(pruned->omitted).text);
	}
}
