/* listing.h: an annotation as text. A failed write shows in ferror(out). */
#ifndef PI_READ_VIEWS_ANNOTATE_LISTING_H
#define PI_READ_VIEWS_ANNOTATE_LISTING_H

#include <stdio.h>

#include "read/views/annotate/annotation.h"

/* Shows the `limit` largest lines, and as many instructions with those around them. 0 means all. */
PI_MUST_CHECK int pi_print_annotation(FILE *out, struct pi_annotation *annotation, size_t limit,
				      struct pi_err *err);

#endif
