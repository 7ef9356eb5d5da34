/* legacy.h: knows the formats that pprof read before it had protobuf, in order to name them.
 */
#ifndef PI_READ_INTERCHANGE_PPROF_LEGACY_H
#define PI_READ_INTERCHANGE_PPROF_LEGACY_H

#include "read/interchange/builder.h"
#include "read/interchange/stream.h"

bool pi_looks_like_legacy_pprof(const struct pi_head *head);

/* Fails, and says how to convert the file. */
int pi_refuse_legacy_pprof(struct pi_stream *stream, struct pi_builder *builder,
			   struct pi_err *err);

#endif
