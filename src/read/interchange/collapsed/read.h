/* read.h: reads lines of the form `root;...;leaf count`. */
#ifndef PI_READ_INTERCHANGE_COLLAPSED_READ_H
#define PI_READ_INTERCHANGE_COLLAPSED_READ_H

#include "read/interchange/builder.h"
#include "read/interchange/stream.h"

bool pi_looks_like_text(const struct pi_head *head);

/* A failure names the line. */
PI_MUST_CHECK int pi_import_collapsed(struct pi_stream *stream, struct pi_builder *builder,
				      struct pi_err *err);

#endif
