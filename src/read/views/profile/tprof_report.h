/* tprof_report.h: the eight sections of tprof.out. A failed write shows in ferror(out). */
#ifndef PI_READ_VIEWS_PROFILE_TPROF_REPORT_H
#define PI_READ_VIEWS_PROFILE_TPROF_REPORT_H

#include <stdio.h>

#include "read/views/profile/tprof.h"

/* Leaves out the rows with less than `least_percent` of all ticks. */
PI_MUST_CHECK int pi_print_tprof(FILE *out, const struct pi_scan *scan, struct pi_tprof *tprof,
				 double least_percent, struct pi_err *err);

#endif
