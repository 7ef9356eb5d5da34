#include "read/text/table.h"

#include <assert.h>
#include <stdarg.h>

#include "base/text.h"

void pi_table_add(struct pi_table *table, const char *title, int width)
{
	size_t count = 0;

	while (table->columns[count].title)
		count++;
	assert(count < PI_MAX_COLUMNS);
	table->columns[count] = (struct pi_table_column){ title, width };
}

void pi_table_head(struct pi_table *table, const char *last)
{
	pi_colour(table->out, table->head_colour);
	for (const struct pi_table_column *column = table->columns; column->title; column++)
		pi_table_cell(table, column->title);
	fputs(last, table->out);
	pi_colour(table->out, PI_PLAIN);
	fputc('\n', table->out);
}

void pi_table_cell(struct pi_table *table, const char *text)
{
	fputs(table->next ? " " : "", table->out);
	pi_print_figure(table->out, table->columns[table->next].width, text);
	if (!table->columns[++table->next].title) {
		fputs("  ", table->out);
		table->next = 0;
	}
}

void pi_table_printf(struct pi_table *table, const char *format, ...)
{
	char text[128];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	pi_table_cell(table, text);
}

void pi_table_skip(struct pi_table *table)
{
	do
		pi_table_cell(table, "");
	while (table->next);
}

void pi_table_end(struct pi_table *table, const char *name)
{
	pi_print_safe(table->out, name);
	fputc('\n', table->out);
}

void pi_table_more(struct pi_table *table, size_t count, size_t limit)
{
	if (pi_rows_shown(count, limit) == count)
		return;
	pi_table_skip(table);
	fprintf(table->out, "%s... %s more (-n 0 shows all)\n", table->indent ?: "",
		pi_count_figure(count - limit).text);
}
