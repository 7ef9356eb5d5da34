/* live_table.h: one screen of `top`: the table of a scan, or the callers of one of its rows. */
#ifndef PI_READ_VIEWS_PROFILE_LIVE_TABLE_H
#define PI_READ_VIEWS_PROFILE_LIVE_TABLE_H

#include <stdio.h>

#include "read/views/profile/flat.h"

struct pi_live_table {
	enum pi_flat_order order;
	bool shows_callers;
	size_t rows, cursor; /* the most to show, and the chosen one */

	/* Set by showing. */
	char *chosen; /* the name in the chosen row of the table, or NULL; the caller frees it */
};

/* The lines before the first row. */
#define PI_LIVE_HEAD_LINES 3

PI_MUST_CHECK int pi_live_table_show(struct pi_live_table *table, struct pi_scan *scan, FILE *out,
				     struct pi_err *err);

#endif
