/* knee.h: the size below which a command suffers. */
#ifndef PI_MEASURE_RMSS_KNEE_H
#define PI_MEASURE_RMSS_KNEE_H

#include "measure/rmss/run.h"

struct pi_rmss_row {
	uint64_t size; /* 0: no limit */
	struct pi_rmss_result result;
};

/* Whether a run ended as the one without a limit did, and had to fetch hardly any page twice. Time
 * is no guide: it varies with the load, and a fast disk hides much. */
bool pi_rmss_fits(const struct pi_rmss_row *row, const struct pi_rmss_row *unlimited);

/* The rows go from no limit to the least size. Returns the index of the last that fits, with all
 * before it: 0 if no size does, and the last index if all do. */
size_t pi_rmss_knee(const struct pi_rmss_row *rows, size_t count);

#endif
