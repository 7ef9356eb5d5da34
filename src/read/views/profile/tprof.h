/* tprof.h: ticks by process, thread, module and symbol, as Performance Inspector's TPROF divides
 * them. A tick belongs to the last frame of its stack. A zeroed profile is empty. */
#ifndef PI_READ_VIEWS_PROFILE_TPROF_H
#define PI_READ_VIEWS_PROFILE_TPROF_H

#include <stdio.h>

#include "read/query/scan.h"

enum pi_tprof_level {
	PI_TPROF_PROCESS,
	PI_TPROF_THREAD,
	PI_TPROF_MODULE,
	PI_TPROF_SYMBOL,
	PI_TPROF_LEVELS
};

struct pi_tprof_cell {
	uint32_t labels[PI_TPROF_LEVELS];
	uint64_t ticks;
};

struct pi_tprof {
	PI_VECTOR(struct pi_tprof_cell) cells;
};

struct pi_tprof_row {
	enum pi_tprof_level level;
	unsigned depth;
	uint32_t label;
	uint64_t ticks;
};

/* Each row is followed by those that divide it, largest first. The caller frees the items. */
typedef PI_VECTOR(struct pi_tprof_row) pi_tprof_section;

/* Takes every path that the scan has left. */
PI_MUST_CHECK int pi_tprof_build(struct pi_tprof *tprof, struct pi_scan *scan, struct pi_err *err);

/* Fills an empty section. `levels` has a bit for each that divides it. False when memory is out. */
bool pi_tprof_divide(struct pi_tprof *tprof, const struct pi_labels *labels, unsigned levels,
		     pi_tprof_section *section);

void pi_tprof_clear(struct pi_tprof *tprof);

/* Leaves out the rows with less than `least_percent` of all ticks. */
PI_MUST_CHECK int pi_print_tprof(FILE *out, const struct pi_scan *scan, struct pi_tprof *tprof,
				 double least_percent, struct pi_err *err);

#endif
