/* write.h: OpenTelemetry's profiles, in the layout of release 1.10 of its schema. */
#ifndef PI_READ_INTERCHANGE_OTLP_WRITE_H
#define PI_READ_INTERCHANGE_OTLP_WRITE_H

#include "base/buffer.h"
#include "read/fleet/address.h"
#include "read/query/scan.h"

/* Appends a request, which is also a file, with a resource for each process that has samples, and
 * a profile for each of its events. The tags become attributes of the resources. */
PI_MUST_CHECK int pi_otlp_encode(struct pi_buffer *out, struct pi_scan *scan,
				 const struct pi_tags *tags, struct pi_err *err);

/* The same for each copy of a recording, and different for each event, part and range. */
void pi_profile_id(const struct pi_scan *scan, uint32_t part, uint64_t id[2]);

#endif
