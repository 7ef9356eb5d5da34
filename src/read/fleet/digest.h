/* digest.h: one recording, summed by minute, event and process into rows of `profiles`. */
#ifndef PI_READ_FLEET_DIGEST_H
#define PI_READ_FLEET_DIGEST_H

#include "format/reader.h"
#include "read/fleet/dictionary.h"
#include "read/query/summary.h"
#include "read/query/tally.h"

/* Set the first two in a zeroed struct to begin. */
struct pi_digest {
	struct pi_dictionary *dictionary;
	const struct pi_names *names;
	struct pi_summary summary;
	uint64_t records;
	struct pi_tally keys; /* of the groups, in their order */
	PI_VECTOR(struct pi_digest_group) groups;
	PI_VECTOR(struct pi_digest_thread) thread_states;
	PI_VECTOR(uint64_t) functions; /* their ids, by frame */
	PI_VECTOR(uint64_t) ids;       /* the same by function */
	size_t sums;
};

/* Whether an event can be summed: it has stacks, and they are samples. */
bool pi_digest_takes(const struct pi_event_summary *event);

/* Whether the record begins another recording, as in files that were joined. */
bool pi_digest_ends_at(const struct pi_digest *digest, const struct pi_record *record);

/* The first entry is a session. */
PI_MUST_CHECK int pi_digest_add(struct pi_digest *digest, const struct pi_entry *entry,
				struct pi_err *err);

/* What tells whether the database has a recording's rows already. */
struct pi_digest_manifest {
	struct pi_buffer origin; /* the columns from host to labels; the caller's to clear */
	uint64_t rows;
	uint64_t first_s, last_s; /* their minutes */
	size_t start, end;	  /* their bytes */
};

/* Appends the rows, and tells the dictionary which stacks they use. */
PI_MUST_CHECK int pi_digest_finish(struct pi_digest *digest, const struct pi_tags *tags,
				   bool damaged, struct pi_buffer *rows,
				   struct pi_digest_manifest *manifest, struct pi_err *err);

/* The digest can then take another recording. */
void pi_digest_clear(struct pi_digest *digest);

#endif
