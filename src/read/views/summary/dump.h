/* dump.h: every record of a recording, as text or as a JSON object a line. */
#ifndef PI_READ_VIEWS_SUMMARY_DUMP_H
#define PI_READ_VIEWS_SUMMARY_DUMP_H

#include <stdio.h>

#include "read/query/scan.h"

/* Reads to the end, or until a write fails, which shows in ferror(out). Of the query it heeds only
 * the period. */
PI_MUST_CHECK int pi_write_dump(FILE *out, struct pi_scan *scan, bool as_json, struct pi_err *err);

#endif
