/* html.h: a flame graph as one page that needs nothing else. The page's code is in web/. */
#ifndef PI_HTML_H
#define PI_HTML_H

#include <stdio.h>

#include "analysis/tree.h"

/* The tree was built with modes. A failed write shows in ferror(out). */
PI_MUST_CHECK int pi_write_html(FILE *out, const struct pi_scan *scan, const struct pi_tree *tree,
				struct pi_err *err);

#endif
