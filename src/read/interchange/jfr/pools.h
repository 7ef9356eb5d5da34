/* pools.h: the constants of the JFR file that we write. Each function gives a key, from 1. */
#ifndef PI_READ_INTERCHANGE_JFR_POOLS_H
#define PI_READ_INTERCHANGE_JFR_POOLS_H

#include "read/interchange/jfr/types.h"
#include "read/query/samples.h"
#include "read/query/tally.h"

/* As HotSpot numbers them. */
enum {
	PI_JFR_RUNNABLE = 1,
	PI_JFR_SLEEPING,
	PI_JFR_ON_CPU, /* async-profiler's converter tells CPU samples from wall samples by it */
};

/* A zeroed struct is empty. */
struct pi_jfr_pools {
	struct pi_threads threads;
	struct pi_tally symbols, packages, classes, methods; /* a key is a place there, plus 1 */
	struct pi_buffer stacks, text;
	uint64_t stack_count;
	struct pi_map method_of_key, stack_of_node; /* of the current scan */
	bool failed;
};

uint64_t pi_jfr_thread_key(struct pi_jfr_pools *pools, uint32_t pid, uint32_t tid);
uint64_t pi_jfr_class_key(struct pi_jfr_pools *pools, const char *name);

/* These take the keys and nodes of a tree by frame. Node 0 has the key 0. */
uint64_t pi_jfr_method_key(struct pi_jfr_pools *pools, const struct pi_labels *labels,
			   uint32_t key);
uint64_t pi_jfr_stack_key(struct pi_jfr_pools *pools, const struct pi_labels *labels,
			  const struct pi_tree *tree, uint32_t node);
void pi_jfr_pools_end_scan(struct pi_jfr_pools *pools);

/* Appends the checkpoint event. */
void pi_jfr_put_pools(struct pi_buffer *chunk, struct pi_jfr_pools *pools,
		      const struct pi_summary *summary);
void pi_jfr_pools_clear(struct pi_jfr_pools *pools);

#endif
