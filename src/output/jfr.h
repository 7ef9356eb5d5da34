/* jfr.h: a JDK Flight Recorder file of jdk.ExecutionSample events. */
#ifndef PI_JFR_H
#define PI_JFR_H

#include <stdio.h>

#include "analysis/scan.h"

/* Takes all that the scan has left. A failed write shows in ferror(). */
PI_MUST_CHECK int pi_write_jfr(FILE *out, struct pi_scan *scan, struct pi_err *err);

#endif
