/* call_sums.h: the values of labels, and of the calls between them. A sample counts once for each,
 * however often it is in the stack. A zeroed table is empty. */
#ifndef PI_READ_QUERY_CALL_SUMS_H
#define PI_READ_QUERY_CALL_SUMS_H

#include "base/map.h"
#include "base/vector.h"

struct pi_label_sum {
	uint64_t self, total;
	uint64_t last_path;		 /* that counted for the total */
	uint32_t last_caller, last_call; /* the same call is likely next time */
};

struct pi_call_sum {
	uint32_t caller, callee;
	uint64_t total, last_path;
};

struct pi_call_sums {
	PI_VECTOR(struct pi_label_sum) labels; /* by label; may be shorter than the table */
	PI_VECTOR(struct pi_call_sum) calls;
	struct pi_map places; /* of the calls, from 1 */
	uint64_t paths;
};

/* False when memory is out. */
bool pi_call_sums_add(struct pi_call_sums *sums, const uint32_t *labels, size_t depth,
		      uint64_t value);

/* Finds the call, or adds it. NULL when memory is out. */
struct pi_call_sum *pi_call_sum(struct pi_call_sums *sums, uint32_t caller, uint32_t callee);

uint64_t pi_call_total(const struct pi_call_sums *sums, uint32_t caller, uint32_t callee);

void pi_call_sums_clear(struct pi_call_sums *sums);

#endif
