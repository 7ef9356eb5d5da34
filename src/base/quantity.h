/* quantity.h: numbers as people type them. Letter case and spaces do not matter. */
#ifndef PI_BASE_QUANTITY_H
#define PI_BASE_QUANTITY_H

#include <stdint.h>

#include "base/error.h"
#include "base/util.h"

/* "1.5s", "100us", "100 µs", "2min": ns, us, ms, s, m, h, d, w. Only 0 may lack its unit. */
PI_MUST_CHECK int pi_parse_duration(const char *text, uint64_t *ns, struct pi_err *err);

/* A whole number, perhaps with k, M or G (powers of 1000). */
PI_MUST_CHECK int pi_parse_count(const char *text, uint64_t *count, struct pi_err *err);

/* Bytes: "512M", "1.5 GB", "64MiB" (powers of 1024). A bare number is in MB. */
PI_MUST_CHECK int pi_parse_size(const char *text, uint64_t *bytes, struct pi_err *err);

/* A number from 0 to 100, with or without a percent sign. */
PI_MUST_CHECK int pi_parse_percent(const char *text, double *percent, struct pi_err *err);

#endif
