/* digester.h: has the digests of directory.h made on another thread, while a writer goes on. A
 * zeroed digester makes none. */
#ifndef PI_FORMAT_SEGMENTS_DIGESTER_H
#define PI_FORMAT_SEGMENTS_DIGESTER_H

#include "base/worker.h"
#include "format/segments/directory.h"

/* Takes a whole segment, and gives its digest as a recording, and the entry's two times. Returns
 * false if a digest would not pay. */
typedef bool pi_digest_maker(struct pi_buffer *segment, struct pi_buffer *digest,
			     struct pi_directory_entry *entry);

struct pi_digester {
	pi_digest_maker *make;
	struct pi_buffer segment; /* a copy of the one that is being written */

	struct pi_worker worker; /* owns the next three while it runs */
	struct pi_buffer source, digest;
	struct pi_directory_entry entry;

	struct pi_buffer waiting; /* digests that are in no chunk yet */
	PI_VECTOR(struct pi_directory_entry) entries;
	size_t placed;	/* the entries whose digests are in the file */
	bool ends_file; /* the next chunk is the last, and gets the table */
};

/* The copied segment is whole, and ends at that offset. Starts on its digest if it is `wanted`. */
void pi_digester_end_segment(struct pi_digester *digester, bool wanted, uint64_t end,
			     uint64_t chain);

/* Waits for the digest that is being made. */
void pi_digester_wait(struct pi_digester *digester);

/* Appends the padding that is due to a chunk, whose buffer will be at that offset in the file. */
void pi_digester_pad(struct pi_digester *digester, struct pi_buffer *chunk, uint64_t offset);

/* Forgets the file, and releases the memory; `make` stays. */
void pi_digester_clear(struct pi_digester *digester);

#endif
