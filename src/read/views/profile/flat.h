/* flat.h: each label's own value and its total. A zeroed profile is empty. */
#ifndef PI_READ_VIEWS_PROFILE_FLAT_H
#define PI_READ_VIEWS_PROFILE_FLAT_H

#include "read/query/scan.h"

struct pi_row {
	uint32_t group; /* label, or 0 */
	uint32_t label; /* a group's own row has the group's */
	uint64_t self;
	uint64_t total; /* a sample counts once, however often the label is in its stack */
	uint64_t partner_self, partner_total; /* samples of the scan's partner */
	uint32_t split;			      /* its place in `splits` */
};

/* A row's total, by the state of the thread. */
struct pi_split {
	uint64_t states[PI_STATES];
};

/* Groups come largest first. Each begins with its own row, and goes on with its largest. */
struct pi_flat {
	PI_VECTOR(struct pi_row) rows;
	PI_VECTOR(struct pi_split) splits; /* empty unless the event has states */
};

enum pi_flat_order {
	PI_BY_SELF,
	PI_BY_TOTAL,
};

/* Takes every path that the scan has left. */
PI_MUST_CHECK int pi_flat_build(struct pi_flat *flat, struct pi_scan *scan,
				enum pi_flat_order order, struct pi_err *err);

void pi_flat_clear(struct pi_flat *flat);

#endif
