/* provisional.h: adds up provisional records for the reader, which gives what is left of them as
 * samples after the last file. A zeroed struct is empty. */
#ifndef PI_FORMAT_PROVISIONAL_H
#define PI_FORMAT_PROVISIONAL_H

#include "base/map.h"
#include "base/vector.h"
#include "format/reader.h"

/* A thread's latest provisional stack, as nodes. The reader cuts it to what still holds. */
typedef PI_VECTOR(uint32_t) pi_provisional_path;

struct pi_provisional {
	struct pi_event_record
		events[PI_MAX_EVENTS];		     /* what each id means now; it owns the texts */
	PI_VECTOR(struct pi_provisional_node) nodes; /* all stacks, as one tree */
	struct pi_map children;			     /* by parent and frame */
	struct pi_map groups;			     /* by pid and event */

	/* While it gives samples. */
	struct pi_map_slot *group;
	size_t next;
	bool has_given_all;
	struct pi_map thread_states; /* by pid and tid */
	uint32_t thread_state;
	PI_VECTOR(uint32_t) path, frames;
};

/* For each event record. False when memory is out. */
bool pi_provisional_define(struct pi_provisional *provisional, const struct pi_event_record *event);

/* False when memory is out, or there are more nodes than a call tree may have. */
bool pi_provisional_add(struct pi_provisional *provisional, const struct pi_record *record,
			pi_provisional_path *path);

/* Returns 1 and a sample without a time, 0 at the end, or -ENOMEM. Its thread states count from 0.
 * Where a later file has used the id for something else, the sample's event record comes first. */
int pi_provisional_next(struct pi_provisional *provisional, struct pi_entry *entry);

void pi_provisional_clear(struct pi_provisional *provisional);

#endif
