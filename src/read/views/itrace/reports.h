/* reports.h: what is made of the order of instructions. Each reads the scan to its end. */
#ifndef PI_READ_VIEWS_ITRACE_REPORTS_H
#define PI_READ_VIEWS_ITRACE_REPORTS_H

#include <stdio.h>

#include "read/query/scan.h"

/* A line for each visit to a function. `limit` is in lines, and 0 for all. */
PI_MUST_CHECK int pi_print_arcs(FILE *out, struct pi_scan *scan, uint64_t limit,
				struct pi_err *err);

/* A line for each instruction. */
PI_MUST_CHECK int pi_print_instructions(FILE *out, struct pi_scan *scan, uint64_t limit,
					struct pi_err *err);

/* Valgrind's profile format: counts by instruction and line, and every call's count and cost. */
PI_MUST_CHECK int pi_write_callgrind(FILE *out, struct pi_scan *scan, struct pi_err *err);

#endif
