/* pyroscope.h: a request to Pyroscope's push service, with a series of pprof for each event. */
#ifndef PI_READ_FLEET_PYROSCOPE_H
#define PI_READ_FLEET_PYROSCOPE_H

#include "base/buffer.h"
#include "read/fleet/address.h"
#include "read/query/scan.h"

PI_MUST_CHECK int pi_pyroscope_encode(struct pi_buffer *out, struct pi_scan *scan,
				      const struct pi_tags *tags, struct pi_err *err);

#endif
