/* directory.h: the digests of a recording's large segments, and the table that finds them.
 *
 * A digest is a small recording that can be read in place of its segment. It has the same records,
 * but sums and totals for the samples. Digests and the table lie in the padding of chunks, which a
 * reader that does not know them skips. */
#ifndef PI_FORMAT_SEGMENTS_DIRECTORY_H
#define PI_FORMAT_SEGMENTS_DIRECTORY_H

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

/* Changes when a plain report names or counts functions in another way. */
#define PI_DIRECTORY_MAGIC "PIDIGST1"

/* Offsets are from the start of the recording. */
struct pi_directory_entry {
	uint64_t offset, size;
	uint64_t chain;		    /* the checksum of the segment's last chunk */
	uint64_t first_ns, last_ns; /* that its samples cover, since the session began */
	uint64_t digest_offset, digest_size, digest_checksum;
};

/* Follows the entries, and ends the file. */
struct pi_directory_footer {
	uint64_t count, recording_size;
	uint64_t checksum; /* of the entries, with the size as its seed */
	char magic[8];
};

/* A zeroed directory is empty. */
struct pi_directory {
	PI_VECTOR(struct pi_directory_entry) entries;
	size_t next;
	int fd;
	uint64_t position; /* of the recording in the descriptor */
	uint64_t start;	   /* of the recording in the input, which may hold others before it */
};

/* Reads the table of the `size` bytes at `position`. It stays empty unless they end with one. */
void pi_directory_load(struct pi_directory *directory, int fd, uint64_t position, uint64_t size);

/* The entry of the segment at that offset in the input, or NULL. Offsets must not go back. */
const struct pi_directory_entry *pi_directory_find(struct pi_directory *directory, uint64_t offset);

/* Appends the digest as a recording. False if it is damaged, or memory is out. */
bool pi_directory_read_digest(const struct pi_directory *directory,
			      const struct pi_directory_entry *entry, struct pi_buffer *out);

/* Appends the segment. Any thread may call this. */
bool pi_directory_read_segment(const struct pi_directory *directory,
			       const struct pi_directory_entry *entry, struct pi_buffer *out);

/* Checks the segment's checksums, without unpacking it. */
bool pi_directory_is_intact(const struct pi_directory *directory,
			    const struct pi_directory_entry *entry);

void pi_directory_clear(struct pi_directory *directory);

#endif
