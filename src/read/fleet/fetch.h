/* fetch.h: has the database sum a selection, and makes a recording of the sums. */
#ifndef PI_READ_FLEET_FETCH_H
#define PI_READ_FLEET_FETCH_H

#include "read/fleet/selection.h"

/* Writes to `fd`, and fills in `sums`. Of the query it heeds what spares work: the event, processes
 * and states, and the limit on stacks. Fails with -ENODATA if nothing is selected. */
PI_MUST_CHECK int pi_fleet_fetch(struct pi_database *database, const struct pi_selection *selection,
				 const struct pi_query *query, int fd, struct pi_sums *sums,
				 struct pi_err *err);

#endif
