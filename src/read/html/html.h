/* html.h: the report, as one page that needs no other file. Its code is in web/. */
#ifndef PI_READ_HTML_HTML_H
#define PI_READ_HTML_HTML_H

#include "read/views/diff/report.h"

/* The rows within noise that a page of changes lists. */
#define PI_PAGE_CHANGES 500

/* Takes all that the scan has left, and scans again for each further event and metric. */
PI_MUST_CHECK int pi_write_html(FILE *out, struct pi_scan *scan, struct pi_err *err);

/* The comparison has its tree. */
PI_MUST_CHECK int pi_write_diff_html(FILE *out, const struct pi_diff *diff, struct pi_err *err);

#endif
