/* stacks.h: packs the samples of one event and metric for web/data/profile.js. */
#ifndef PI_READ_HTML_STACKS_H
#define PI_READ_HTML_STACKS_H

#include "read/query/samples.h"
#include "read/text/json.h"

struct pi_page_stacks {
	const struct pi_labels *labels;
	const struct pi_tree *tree;
	const struct pi_sample *samples; /* in order of thread, then of time */
	size_t count;
	size_t box_budget;
	uint64_t tick_ns;     /* the unit of times */
	uint64_t step;	      /* that of values */
	bool ends_in_classes; /* a sample's leaf is its class's caller */
};

/* Adds `omitted`, `leastTotal` and `pack` to an open object. */
PI_MUST_CHECK int pi_put_page_stacks(struct pi_json *json, const struct pi_page_stacks *stacks,
				     struct pi_err *err);

#endif
