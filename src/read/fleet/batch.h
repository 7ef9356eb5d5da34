/* batch.h: recordings that are sent together. A zeroed batch is empty. */
#ifndef PI_READ_FLEET_BATCH_H
#define PI_READ_FLEET_BATCH_H

#include "read/fleet/digest.h"

#define PI_BATCH_FILES 32 /* fill one */

struct pi_batch {
	struct pi_dictionary dictionary;
	struct pi_buffer rows;
	PI_VECTOR(struct pi_digest_manifest) manifests;
	size_t files;
};

/* What became of one file. */
struct pi_intake {
	uint64_t samples;
	char damage[512];   /* the first, or "" */
	char left_out[160]; /* the names of the events that cannot be summed, or "" */
};

/* Reads a recording, or several that were joined. After a failure no row of it is in the batch. */
PI_MUST_CHECK int pi_batch_add(struct pi_batch *batch, int fd, const struct pi_tags *tags,
			       struct pi_intake *intake, struct pi_err *err);

bool pi_batch_is_full(const struct pi_batch *batch);

/* It does no harm to send a batch again, or any part of it. */
PI_MUST_CHECK int pi_batch_send(const struct pi_batch *batch, struct pi_database *database,
				bool has_shards, struct pi_err *err);

void pi_batch_clear(struct pi_batch *batch);

#endif
