/* collapsed.h: one line for each distinct stack, as flame graph tools read it. */
#ifndef PI_COLLAPSED_H
#define PI_COLLAPSED_H

#include <stdio.h>

#include "analysis/tree.h"

/* A failed write shows in ferror(out). */
PI_MUST_CHECK int pi_write_collapsed(FILE *out, const struct pi_scan *scan,
				     const struct pi_tree *tree, struct pi_err *err);

#endif
