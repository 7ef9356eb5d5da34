/* frame_filter.h: what --exclude, --focus, --hide and the folds make of a stack, in that order. */
#ifndef PI_READ_QUERY_FRAME_FILTER_H
#define PI_READ_QUERY_FRAME_FILTER_H

#include "read/query/query.h"
#include "read/query/start_up.h"

/* Set `query` and `labels` in a zeroed struct to begin. */
struct pi_frame_filter {
	const struct pi_query *query;
	struct pi_labels *labels;
	PI_VECTOR(struct pi_frame_matches) by_function;
	PI_VECTOR(uint32_t) frames; /* the result */
	PI_VECTOR(uint32_t) places; /* in the result, by label */
	struct pi_start_up start_up;
	uint32_t excluded, hidden, folded; /* a bit for each pattern that has matched */
	bool ends_in_classes; /* a sample's last frame is that of an object or a lock */
};

/* Changes the sample's stack and status. Returns 1, 0 if the sample is left out, or -ENOMEM. */
int pi_frame_filter_apply(struct pi_frame_filter *filter, struct pi_sample_record *sample);

void pi_frame_filter_clear(struct pi_frame_filter *filter);

#endif
