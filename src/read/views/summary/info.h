/* info.h: a recording's summary as one JSON object. */
#ifndef PI_READ_VIEWS_SUMMARY_INFO_H
#define PI_READ_VIEWS_SUMMARY_INFO_H

#include <stdio.h>

#include "read/query/scan.h"

/* The scan has reached its end. A failed write shows in ferror(out). */
void pi_write_info_json(FILE *out, const struct pi_scan *scan);

#endif
