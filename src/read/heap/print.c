#include "read/heap/print.h"

#include <inttypes.h>
#include <time.h>

#include "base/text.h"
#include "read/text/table.h"

#define COUNT(number) pi_count_figure(number).text

static struct pi_figure growth_figure(int64_t growth)
{
	struct pi_figure figure;

	snprintf(figure.text, sizeof(figure.text), "%s%.30s",
		 growth < 0 ? "-" : (growth > 0 ? "+" : ""), COUNT((uint64_t)llabs(growth)));
	return figure;
}

static void print_totals(FILE *out, const struct pi_heap_analysis *analysis)
{
	time_t seconds = (time_t)(analysis->time_ms / 1000);
	char when[64] = "an unknown time";
	struct tm parts;

	if (localtime_r(&seconds, &parts))
		strftime(when, sizeof(when), "%F %T %Z", &parts);
	fprintf(out, "Heap at %s: %s bytes in %s objects\n", when, COUNT(analysis->bytes),
		COUNT(analysis->count));
	if (analysis->is_compared)
		fprintf(out, "Since the earlier dump: %s bytes, %s objects\n",
			growth_figure(analysis->bytes_growth).text,
			growth_figure(analysis->count_growth).text);
	if (analysis->reached_count < analysis->count)
		fprintf(out, "Without a strong path from a root: %s bytes in %s objects\n",
			COUNT(analysis->bytes - analysis->reached_bytes),
			COUNT(analysis->count - analysis->reached_count));
	if (!analysis->layout.is_known)
		fprintf(out,
			"The dump does not tell the layout of objects. Sizes assume headers of %u "
			"bytes and references of %u.\n",
			analysis->layout.header, analysis->layout.reference);
}

static void print_object(FILE *out, const struct pi_heap_step *step)
{
	fputs(step->is_class ? "class " : "", out);
	pi_print_safe(out, step->name);
	if (step->is_array)
		fprintf(out, " of %s", COUNT(step->length));
}

static void print_path(FILE *out, const struct pi_heap_finding *finding)
{
	fprintf(out, "   %s (%s", finding->count > 1 ? "path to the largest" : "path",
		finding->root.kind);
	if (finding->root.method) {
		fputs(" in ", out);
		pi_print_safe(out, finding->root.class_name);
		fputc('.', out);
		pi_print_safe(out, finding->root.method);
	}
	fputs("):\n", out);
	for (uint32_t i = 0; i < finding->step_count; i++) {
		const struct pi_heap_step *step = &finding->steps[i];
		if (i == PI_HEAP_PATH_STEPS / 2 && finding->steps_left_out)
			fprintf(out, "     (%s more)\n", COUNT(finding->steps_left_out));
		fputs(step->field ? "     ." : "     ", out);
		if (step->field)
			pi_print_safe(out, step->field);
		else if (i > 0)
			fprintf(out, "[%" PRIu32 "]", step->index);
		fputs(i > 0 ? " -> " : "", out);
		print_object(out, step);
		fprintf(out, "  0x%" PRIx64 "\n", step->id);
	}
}

static void print_finding(FILE *out, const struct pi_heap_analysis *analysis, size_t index)
{
	const struct pi_heap_finding *finding = &analysis->findings.items[index];
	const struct pi_heap_step *last = &finding->steps[finding->step_count - 1];

	fprintf(out, "\n%zu. ", index + 1);
	if (finding->count > 1) {
		fprintf(out, "%s of ", COUNT(finding->count));
		pi_print_safe(out, last->is_class ? "java.lang.Class" : last->name);
		fputs(", with no single holder, retain", out);
	} else {
		print_object(out, last);
		fputs(" retains", out);
	}
	fprintf(out, " %s bytes (%.1f %%)", COUNT(finding->retained),
		pi_percent(finding->retained, analysis->bytes));
	if (analysis->is_compared)
		fprintf(out, ", %s",
			finding->was_found ? growth_figure(finding->growth).text
					   : "not a finding before");
	fputc('\n', out);
	for (int i = 0; i < PI_HEAP_CONTENTS && finding->contents[i].count; i++) {
		fprintf(out, "   %s bytes in %s of ", COUNT(finding->contents[i].bytes),
			COUNT(finding->contents[i].count));
		pi_print_safe(out, finding->contents[i].name);
		fputc('\n', out);
	}
	print_path(out, finding);
}

static void print_rows(FILE *out, const struct pi_heap_analysis *analysis, size_t limit)
{
	struct pi_table table = { .out = out,
				  .columns = { { "objects", 13 },
					       { "bytes", 15 },
					       { "retained", 15 },
					       { analysis->is_compared ? "+objects" : NULL, 13 },
					       { "+bytes", 15 },
					       { "+retained", 15 } } };

	fputc('\n', out);
	pi_table_head(&table, "class");
	for (size_t i = 0; i < pi_rows_shown(analysis->rows.count, limit); i++) {
		const struct pi_heap_row *row = &analysis->rows.items[i];
		pi_table_cell(&table, COUNT(row->count));
		pi_table_cell(&table, COUNT(row->bytes));
		pi_table_cell(&table, COUNT(row->retained));
		if (analysis->is_compared) {
			pi_table_cell(&table, growth_figure(row->count_growth).text);
			pi_table_cell(&table, growth_figure(row->bytes_growth).text);
			pi_table_cell(&table, growth_figure(row->retained_growth).text);
		}
		pi_table_end(&table, row->name);
	}
	pi_table_more(&table, analysis->rows.count, limit);
}

void pi_heap_print(FILE *out, const struct pi_heap_analysis *analysis, struct pi_heap_limits limits)
{
	print_totals(out, analysis);
	for (size_t i = 0; i < PI_MIN(limits.findings, analysis->findings.count); i++)
		print_finding(out, analysis, i);
	print_rows(out, analysis, limits.rows);
}
