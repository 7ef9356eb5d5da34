/* lock_takers.h: tells locks apart, and finds the function in a holder's stack that took the lock.
 * A zeroed struct is empty. */
#ifndef PI_READ_QUERY_LOCK_TAKERS_H
#define PI_READ_QUERY_LOCK_TAKERS_H

#include "read/query/scan.h"

struct pi_lock_takers {
	struct pi_tally waiting; /* hashes of a lock and a function in which it was waited for */
	struct pi_tally lockers; /* the names of methods that have code which locks */
};

/* The paths of both events end in their lock. Instances are numbered from 1, or are all 0. */
uint32_t pi_lock_instance(const struct pi_scan *scan, const struct pi_path *path);
uint64_t pi_lock_key(const struct pi_scan *scan, const struct pi_path *path);

/* True for frames that say how a thread waits, and not why. */
bool pi_is_lock_machinery(const char *name);

/* Both are for the pass over the waiters, which comes first. False when memory is out. */
bool pi_lock_takers_observe(struct pi_lock_takers *takers, const struct pi_scan *scan,
			    const struct pi_record *record);
bool pi_lock_takers_add(struct pi_lock_takers *takers, const struct pi_scan *scan,
			const struct pi_path *waiter);

/* The label of the innermost function that is known to take that lock, else of one that is known to
 * take some lock; or 0. The user's own functions stand for the libraries that they call. */
uint32_t pi_lock_taker(const struct pi_lock_takers *takers, const struct pi_scan *scan,
		       const struct pi_path *holder);

void pi_lock_takers_clear(struct pi_lock_takers *takers);

#endif
