/* write.h: a trace for Perfetto, written while the recording is read. */
#ifndef PI_READ_INTERCHANGE_PERFETTO_WRITE_H
#define PI_READ_INTERCHANGE_PERFETTO_WRITE_H

#include <stdio.h>

#include "read/query/scan.h"

/* Takes all that the scan has left. A failed write shows in ferror(). */
PI_MUST_CHECK int pi_write_perfetto(FILE *out, struct pi_scan *scan, struct pi_err *err);

#endif
