/* report.h: the changes between two sides, as text and as JSON. */
#ifndef PI_READ_VIEWS_DIFF_REPORT_H
#define PI_READ_VIEWS_DIFF_REPORT_H

#include "read/text/json.h"
#include "read/views/diff/changes.h"
#include "read/views/summary/overview.h"

struct pi_diff {
	const struct pi_comparison *comparison;
	const struct pi_changes *changes;
	size_t limit; /* of the rows that are within noise */
};

/* What was compared, and how far to trust it. */
void pi_diff_overview(const struct pi_diff *diff, pi_fact_sink *sink, void *context);

void pi_print_diff(FILE *out, const struct pi_diff *diff);

/* One object, in percent and percentage points. */
void pi_put_diff(struct pi_json *json, const char *key, const struct pi_diff *diff);

#endif
