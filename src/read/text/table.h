/* table.h: prints a table row by row. Figures stand at the right of fixed columns, and a name of
 * any length ends the row. */
#ifndef PI_READ_TEXT_TABLE_H
#define PI_READ_TEXT_TABLE_H

#include <stdio.h>

#include "read/text/colour.h"
#include "read/text/figures.h"

#define PI_MAX_COLUMNS 16

struct pi_table {
	FILE *out;
	struct pi_table_column {
		const char *title; /* NULL after the last */
		int width;	   /* one space comes before each but the first */
	} columns[PI_MAX_COLUMNS + 1];
	size_t next; /* the column of the next cell */
	enum pi_colour head_colour;
	const char *indent; /* of the row that pi_table_more() prints, or NULL */
};

void pi_table_add(struct pi_table *table, const char *title, int width);

/* Prints the row of titles. `last` is that of the names. */
void pi_table_head(struct pi_table *table, const char *last);

/* After a row's last cell the caller prints the rest of the line, or calls pi_table_end(). */
void pi_table_cell(struct pi_table *table, const char *text);
__attribute__((format(printf, 2, 3))) void pi_table_printf(struct pi_table *table,
							   const char *format, ...);

/* Leaves the row's other cells empty. */
void pi_table_skip(struct pi_table *table);

/* Ends the row with a name, which may hold any bytes. */
void pi_table_end(struct pi_table *table, const char *name);

/* How many of `count` rows a limit shows, where 0 means all. */
static inline size_t pi_rows_shown(size_t count, size_t limit)
{
	return limit && limit < count ? limit : count;
}

/* A row that says how many rows the limit has left out, if any. */
void pi_table_more(struct pi_table *table, size_t count, size_t limit);

#endif
