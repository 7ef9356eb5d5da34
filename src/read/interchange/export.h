/* export.h: what a recording can be exported as. */
#ifndef PI_READ_INTERCHANGE_EXPORT_H
#define PI_READ_INTERCHANGE_EXPORT_H

#include <stdio.h>

#include "read/query/scan.h"
#include "read/query/tree.h"

enum {
	PI_FORMAT_BINARY = 1,
	PI_FORMAT_MODULES = 2,	     /* functions of one name in two modules stay apart */
	PI_FORMAT_TIMELINE = 4,	     /* can show an event that has no stacks */
	PI_FORMAT_REREADS = 8,	     /* calls pi_scan_again() */
	PI_FORMAT_NO_METRIC = 16,    /* has one entry for each sample */
	PI_FORMAT_SUMS = 32,	     /* can do without times and threads */
	PI_FORMAT_WHOLE_STACKS = 64, /* repeats each stack in full; see size_limit.h */
	PI_FORMAT_NO_SAMPLES = 128,  /* shows other records only */
	PI_FORMAT_PAGE = 256,	     /* is read by people, not by a tool */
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

/* Runs the scan to its end, for its summary and its observer. */
PI_MUST_CHECK int pi_export_survey(struct pi_scan *scan, struct pi_err *err);

/* After that: gives a new scan of each event that has samples, or of the one that was asked for. */
PI_MUST_CHECK int pi_export_each_event(const struct pi_scan *scan,
				       int (*visit)(void *context, struct pi_scan *scan,
						    struct pi_err *err),
				       void *context, struct pi_err *err);

/* The writers, each in its format's folder. They run the scan to its end. A failed write shows in
 * ferror(). */
PI_MUST_CHECK int pi_write_chrome(FILE *out, struct pi_scan *scan, struct pi_err *err);
PI_MUST_CHECK int pi_write_collapsed(FILE *out, const struct pi_scan *scan,
				     const struct pi_tree *tree, struct pi_err *err);
PI_MUST_CHECK int pi_write_jfr(FILE *out, struct pi_scan *scan, struct pi_err *err);
PI_MUST_CHECK int pi_write_otlp(FILE *out, struct pi_scan *scan, struct pi_err *err);
PI_MUST_CHECK int pi_write_perfetto(FILE *out, struct pi_scan *scan, struct pi_err *err);
PI_MUST_CHECK int pi_write_pprof(FILE *out, struct pi_scan *scan, struct pi_err *err);
PI_MUST_CHECK int pi_write_speedscope(FILE *out, struct pi_scan *scan, struct pi_err *err);

#endif
