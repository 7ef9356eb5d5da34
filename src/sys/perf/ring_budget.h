/*
 * ring_budget.h: shares the memory that this user may lock among all rings of a recording.
 *
 * That is kernel.perf_event_mlock_kb for each online CPU, for all of the user's processes together,
 * and `ulimit -l` for each process on top. What the others have left of it can only be tried.
 */
#ifndef PI_SYS_PERF_RING_BUDGET_H
#define PI_SYS_PERF_RING_BUDGET_H

#include "sys/perf/rings.h"

#define PI_MORE_LOCKED_MEMORY "raise `ulimit -l` or kernel.perf_event_mlock_kb"

/* Sizes are those of one CPU's ring, and powers of two. */
struct pi_ring_wish {
	struct pi_ring_shape shape; /* with the size that it would like */
	size_t modest;		    /* none gets less than this while another has more */
	size_t least;
	struct pi_perf_rings **out;
};

/* For so many samples a second on each CPU. */
struct pi_ring_wish pi_wish_for_stacks(uint64_t rate, struct pi_perf_rings **out);

/* Side-band rings become readable after a few records. */
struct pi_ring_wish pi_wish_for_side_band(struct pi_perf_rings **out);

/* For context switches, and samples without a stack. */
struct pi_ring_wish pi_wish_for_switches(struct pi_perf_rings **out);

/* For samples with details in place of a stack. */
struct pi_ring_wish pi_wish_for_details(size_t size, struct pi_perf_rings **out);

/* Opens the rings of all wishes, or of none. Of two that are equally well off, the earlier one
 * shrinks first. Returns -ENOMEM if not even the least may be locked. */
PI_MUST_CHECK int pi_ring_wishes_grant(const struct pi_ring_wish *wishes, size_t count,
				       const struct pi_cpus *cpus, struct pi_err *err);

/* The size of each ring on a machine with that many CPUs, if nothing limits locked memory. */
size_t pi_ring_wish_size(const struct pi_ring_wish *wish, size_t cpus);

#endif
