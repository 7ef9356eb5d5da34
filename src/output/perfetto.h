/* perfetto.h: a trace for Perfetto, written while the recording is read. */
#ifndef PI_PERFETTO_H
#define PI_PERFETTO_H

#include <stdio.h>

#include "analysis/scan.h"

/* Takes all that the scan has left. A failed write shows in ferror(). */
PI_MUST_CHECK int pi_write_perfetto(FILE *out, struct pi_scan *scan, struct pi_err *err);

#endif
