/* lock_table.h: for each class of lock, the stacks that waited most and those that held it. */
#ifndef PI_READ_VIEWS_PROFILE_LOCK_TABLE_H
#define PI_READ_VIEWS_PROFILE_LOCK_TABLE_H

#include <stdio.h>

#include "read/query/scan.h"

/* A zeroed table is empty. */
struct pi_lock_table {
	struct pi_names *names;
	struct pi_map places; /* from 1, by a hash of the lock, the role and the stack */
	PI_VECTOR(struct pi_lock_row) rows;
	bool has_holders; /* whether they were sampled at all */
};

/* After the scan, if its event is lock: reads the recording again, for the waits and the holders.
 */
PI_MUST_CHECK int pi_lock_table_build(struct pi_lock_table *table, const struct pi_scan *scan,
				      struct pi_err *err);

/* Prints nothing if it is empty. A limit of 0 shows all locks. */
void pi_print_locks(FILE *out, struct pi_lock_table *table, size_t limit);
void pi_lock_table_clear(struct pi_lock_table *table);

#endif
