/* write.h: a timeline as Trace Event JSON, which Perfetto and chrome://tracing open. */
#ifndef PI_READ_INTERCHANGE_CHROME_WRITE_H
#define PI_READ_INTERCHANGE_CHROME_WRITE_H

#include <stdio.h>

#include "read/query/scan.h"

/* Runs the scan to its end. A failed write shows in ferror(). */
PI_MUST_CHECK int pi_write_chrome(FILE *out, struct pi_scan *scan, struct pi_err *err);

#endif
