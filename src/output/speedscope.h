/* speedscope.h: speedscope's JSON, with a profile for each thread. */
#ifndef PI_SPEEDSCOPE_H
#define PI_SPEEDSCOPE_H

#include <stdio.h>

#include "analysis/scan.h"

/* Takes all that the scan has left. A failed write shows in ferror(). */
PI_MUST_CHECK int pi_write_speedscope(FILE *out, struct pi_scan *scan, struct pi_err *err);

#endif
