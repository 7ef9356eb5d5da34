/* coverage.h: why CPU time was not sampled, and what helps, for `record` and for reports. */
#ifndef PI_READ_VIEWS_SUMMARY_COVERAGE_H
#define PI_READ_VIEWS_SUMMARY_COVERAGE_H

#include <stdbool.h>

#include "format/unsampled.h"

struct pi_gap_text {
	char text[512];
};

/* The main causes and their cures. Empty if the gap is too small to mislead. */
struct pi_gap_text pi_explain_gap(const struct pi_coverage *coverage, uint64_t interval_ns,
				  bool timer_engine);

#endif
