/* write.h: one line for each distinct stack, as flame graph tools read it. */
#ifndef PI_READ_INTERCHANGE_COLLAPSED_WRITE_H
#define PI_READ_INTERCHANGE_COLLAPSED_WRITE_H

#include <stdio.h>

#include "read/query/tree.h"

/* A failed write shows in ferror(out). */
PI_MUST_CHECK int pi_write_collapsed(FILE *out, const struct pi_scan *scan,
				     const struct pi_tree *tree, struct pi_err *err);

#endif
