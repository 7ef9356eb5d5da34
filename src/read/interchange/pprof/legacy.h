/* legacy.h: knows the formats that pprof read before it had protobuf, in order to name them.
 */
#ifndef PI_READ_INTERCHANGE_PPROF_LEGACY_H
#define PI_READ_INTERCHANGE_PPROF_LEGACY_H

#include "read/interchange/stream.h"

/* Such as "CPU" or "heap"; NULL for any other file. */
const char *pi_legacy_pprof_kind(const struct pi_head *head);

#endif
