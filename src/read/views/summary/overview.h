/* overview.h: what was recorded and how far to trust it, in the words that all reports share. */
#ifndef PI_READ_VIEWS_SUMMARY_OVERVIEW_H
#define PI_READ_VIEWS_SUMMARY_OVERVIEW_H

#include <stdio.h>

#include "read/query/scan.h"

struct pi_fact {
	const char *topic;
	const char *text; /* valid during the call */
	bool worrying;
};

typedef void pi_fact_sink(void *context, const struct pi_fact *fact);

enum pi_overview_scope {
	PI_OVERVIEW_PROFILE, /* the scan's event and selection */
	PI_OVERVIEW_FILE,
};

/* The scan has reached its end. */
void pi_overview(const struct pi_scan *scan, enum pi_overview_scope scope, pi_fact_sink *sink,
		 void *context);

/* A sink whose context is a FILE. */
void pi_print_fact(void *out, const struct pi_fact *fact);

/* Prints the overview as lines of text. */
void pi_print_overview(FILE *out, const struct pi_scan *scan, enum pi_overview_scope scope);

/* Why the scan gave no path, as a sentence without its full stop. */
const char *pi_why_empty(const struct pi_scan *scan);

#endif
