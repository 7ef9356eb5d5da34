/* selection.h: which of a fleet's profiles are wanted, and their totals. */
#ifndef PI_READ_FLEET_SELECTION_H
#define PI_READ_FLEET_SELECTION_H

#include "read/fleet/schema.h"
#include "read/query/query.h"

struct pi_selection {
	struct pi_tags tags;	   /* each key must match, with any of its values */
	uint64_t since_s, until_s; /* whole minutes; `until_s` is excluded, and 0 means no end */
	uint64_t first_host, last_host; /* a range of the hashes of their names and machines */
};

/* `text` has room for PI_SUMS_CHOICE bytes. */
void pi_describe_selection(const struct pi_selection *selection, char *text);

/* Appends " FROM ... WHERE ...", to which " AND ..." can be added. */
void pi_put_selection(struct pi_buffer *sql, const struct pi_database *database,
		      const struct pi_selection *selection, const char *join);

struct pi_event_totals {
	struct pi_event_record event; /* with the interval that all hosts count in */
	uint64_t shortest, divisor;   /* of their own */
	bool mixes_intervals;
	uint64_t lost; /* in that interval, like the next two */
	double samples;
	double squares; /* of the weights of independent observations */
};

/* A zeroed one is empty. */
struct pi_fleet_totals {
	struct pi_sums sums;
	uint64_t first_s, last_s; /* the minutes that have anything */
	uint64_t cpu_ns;
	struct pi_collections_record collections;
	struct pi_cost_record cost;
	struct pi_event_totals events[PI_MAX_EVENTS];
	size_t event_count;
	const char *notes[16];
	size_t note_count, further_notes;
	bool has_further_events;
	struct pi_names *strings;
};

/* Fails with -ENODATA if nothing is selected, and then says what there is. */
PI_MUST_CHECK int pi_fleet_totals_fetch(struct pi_fleet_totals *totals,
					struct pi_database *database,
					const struct pi_selection *selection, struct pi_err *err);

void pi_fleet_totals_clear(struct pi_fleet_totals *totals);

/* Deals the selected hosts into at most `limit` groups, as by lot, and sets the hash at which each
 * ends. Returns their number, or -errno; -ENODATA as above. */
PI_MUST_CHECK int pi_selection_split(struct pi_database *database,
				     const struct pi_selection *selection, uint64_t *last_hosts,
				     size_t limit, struct pi_err *err);

#endif
