/* formats.h: what a recording can be exported as. */
#ifndef PI_CLI_READ_FORMATS_H
#define PI_CLI_READ_FORMATS_H

#include <stdio.h>

#include "cli/read/input.h"

enum {
	PI_FORMAT_BINARY = 1,
	PI_FORMAT_MODULES = 2,	    /* functions of one name in two modules stay apart */
	PI_FORMAT_TIMELINE = 4,	    /* it has a use for an event without stacks */
	PI_FORMAT_REREADS = 8,	    /* it calls pi_scan_again() */
	PI_FORMAT_NO_METRIC = 16,   /* it has one entry for each sample */
	PI_FORMAT_SUMS = 32,	    /* it can do without times and threads */
	PI_FORMAT_WHOLE_STACKS = 64 /* it spells out each; see read/interchange/size_limit.h */
};

struct pi_format {
	const char *name;
	int (*write)(FILE *out, struct pi_scan *scan, struct pi_err *err);
	unsigned traits;
	const char *extensions[3];
	const char *summary;
};

/* Ends with one that has no name. */
extern const struct pi_format pi_formats[];

/* In any letter case. NULL if there is none. */
const struct pi_format *pi_format_named(const char *name);
const struct pi_format *pi_format_of_path(const char *path);

/* Asks of the query what the format needs. Call it before the input is opened. */
void pi_format_prepare(const struct pi_format *format, struct pi_query *query);

/* Says what went wrong with the input, and gives the exit status. */
int pi_format_write(const struct pi_format *format, const struct pi_input *input, FILE *out);

/* The same to `path`, or with NULL to standard output. */
int pi_format_export(const struct pi_format *format, const struct pi_input *input,
		     const char *path);

#endif
