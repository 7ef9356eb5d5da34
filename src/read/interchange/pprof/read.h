/* read.h: reads a profile of pprof. Each of its sample types becomes an event. */
#ifndef PI_READ_INTERCHANGE_PPROF_READ_H
#define PI_READ_INTERCHANGE_PPROF_READ_H

#include "read/interchange/builder.h"
#include "read/interchange/stream.h"

bool pi_looks_like_pprof(const struct pi_head *head);

PI_MUST_CHECK int pi_import_pprof(struct pi_stream *stream, struct pi_builder *builder,
				  struct pi_err *err);

#endif
