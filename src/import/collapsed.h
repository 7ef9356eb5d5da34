/* collapsed.h: reads lines of the form `root;...;leaf count`. */
#ifndef PI_IMPORT_COLLAPSED_H
#define PI_IMPORT_COLLAPSED_H

#include "import/builder.h"
#include "import/stream.h"

/* A failure names the line. */
PI_MUST_CHECK int pi_import_collapsed(struct pi_stream *stream, struct pi_builder *builder,
				      struct pi_err *err);

#endif
