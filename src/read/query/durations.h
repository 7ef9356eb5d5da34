/* durations.h: how many durations of each size there were, to 0.05 %. A zeroed set is empty. */
#ifndef PI_READ_QUERY_DURATIONS_H
#define PI_READ_QUERY_DURATIONS_H

#include <stdbool.h>

#include "base/map.h"

struct pi_durations {
	struct pi_map buckets; /* counts, by the bucket's longest duration plus 1 */
	uint64_t count, longest;
};

/* False when memory is out. */
bool pi_durations_add(struct pi_durations *durations, uint64_t ns);

/* Sets the shortest duration that at least `percent` of them do not exceed, or 0 if there are none.
 * False when memory is out. */
bool pi_durations_percentile(const struct pi_durations *durations, double percent, uint64_t *ns);

void pi_durations_clear(struct pi_durations *durations);

#endif
