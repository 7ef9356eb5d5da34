/* thinning.h: a fleet can have millions of stacks that were seen once or twice. Of those, some are
 * drawn to stand for all, so that few need to be fetched and no share is biased. */
#ifndef PI_READ_FLEET_THINNING_H
#define PI_READ_FLEET_THINNING_H

#include <stddef.h>
#include <stdint.h>

struct pi_stack_sum {
	uint64_t stack, weight;
	uint32_t process;
};

/* Leaves about `limit` sums, in another order. Returns the weight from which on a stack is exact,
 * or 0 if all are. The total of each process and each class of stacks stays exact. */
uint64_t pi_thin_stacks(struct pi_stack_sum *sums, size_t *count, size_t limit);

#endif
