/* outbox.h: the finished recordings of a folder, and which of them were sent. That is kept in a dot
 * file there, a line for each recording that still exists. It only saves work: without it all is
 * sent again, and still counts once. */
#ifndef PI_READ_FLEET_OUTBOX_H
#define PI_READ_FLEET_OUTBOX_H

#include "base/arena.h"
#include "base/map.h"
#include "base/vector.h"
#include "read/fleet/address.h"

struct pi_outgoing {
	const char *path;
	uint64_t name;	/* a hash, which is the same with and without .part */
	uint64_t stamp; /* changes with its contents */
	bool sent;
	uint64_t sent_until_ns; /* since its start, of one that goes in pieces; not stored */
	bool refused; /* it cannot be read; that is not stored, so the next push tries again */
};

struct pi_outbox {
	const char *path;		     /* of the folder, or of the one file */
	char *state_path;		     /* NULL for a file */
	uint64_t store;			     /* the identity of the tables that `sent` speaks of */
	PI_VECTOR(struct pi_outgoing) files; /* the oldest first */
	struct pi_arena paths;
	bool changed; /* since it was saved */

	/* For the caller to tell, and to reset. */
	size_t expired; /* files that were deleted before they were sent */
	bool has_gap;	/* so may others have been, while no push ran */
};

/* Borrows `path`, which may also be one recording. Close it in any case. */
PI_MUST_CHECK int pi_outbox_open(struct pi_outbox *outbox, const char *path,
				 const struct pi_address *address, struct pi_err *err);

/* Lists the folder anew. Pointers into `files` do not outlast it. */
PI_MUST_CHECK int pi_outbox_refresh(struct pi_outbox *outbox, struct pi_err *err);

/* What was sent to other tables than these waits again. */
void pi_outbox_set_store(struct pi_outbox *outbox, uint64_t store);

size_t pi_outbox_waiting(const struct pi_outbox *outbox);

PI_MUST_CHECK int pi_outbox_save(struct pi_outbox *outbox, struct pi_err *err);

void pi_outbox_close(struct pi_outbox *outbox);

#endif
