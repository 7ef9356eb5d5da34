#include "format/segments/directory.h"

#include <unistd.h>

#include "format/layout.h"
#include "format/record.h"

#define MOST_ENTRIES (1 << 20)

static bool append_from(int fd, uint64_t position, uint64_t size, struct pi_buffer *out)
{
	uint8_t *room = size <= PI_MAX_CHUNK ? pi_buffer_grow(out, size) : NULL;

	return room && pread(fd, room, size, (off_t)position) == (ssize_t)size;
}

void pi_directory_load(struct pi_directory *directory, int fd, uint64_t position, uint64_t size)
{
	struct pi_directory_footer footer;
	uint64_t footer_at = position + size - sizeof(footer);

	pi_directory_clear(directory);
	if (size < sizeof(footer) ||
	    pread(fd, &footer, sizeof(footer), (off_t)footer_at) != sizeof(footer) ||
	    memcmp(footer.magic, PI_DIRECTORY_MAGIC, sizeof(footer.magic)) != 0 ||
	    footer.count == 0 || footer.count > MOST_ENTRIES || footer.recording_size > size)
		return;

	size_t bytes = footer.count * sizeof(*directory->entries.items);
	if (bytes + sizeof(footer) > size ||
	    !pi_vector_reserve(&directory->entries, footer.count) ||
	    pread(fd, directory->entries.items, bytes, (off_t)(footer_at - bytes)) !=
		    (ssize_t)bytes ||
	    pi_hash_bytes(directory->entries.items, bytes, footer.recording_size) !=
		    footer.checksum)
		return;

	/* Nothing may overlap, so that reading takes no longer than the file is long. */
	uint64_t segments_end = 0, digests_end = 0, limit = footer.recording_size;
	for (const struct pi_directory_entry *entry = directory->entries.items;
	     entry < directory->entries.items + footer.count; entry++) {
		if (entry->offset < segments_end || entry->offset > limit || entry->size == 0 ||
		    entry->size > limit - entry->offset || entry->digest_offset < digests_end ||
		    entry->digest_offset > limit ||
		    entry->digest_size > limit - entry->digest_offset)
			return;
		segments_end = entry->offset + entry->size;
		digests_end = entry->digest_offset + entry->digest_size;
	}
	directory->entries.count = footer.count;
	directory->fd = fd;
	directory->start = size - footer.recording_size;
	directory->position = position + directory->start;
}

const struct pi_directory_entry *pi_directory_find(struct pi_directory *directory, uint64_t offset)
{
	while (directory->next < directory->entries.count) {
		const struct pi_directory_entry *entry = &directory->entries.items[directory->next];

		if (directory->start + entry->offset > offset)
			break;
		directory->next++;
		if (directory->start + entry->offset == offset)
			return entry;
	}
	return NULL;
}

/* A digest is stored without its header, which a search past damage would take for a segment's. */
bool pi_directory_read_digest(const struct pi_directory *directory,
			      const struct pi_directory_entry *entry, struct pi_buffer *out)
{
	struct pi_segment_header header = { .version = PI_FORMAT_VERSION };

	memcpy(header.magic, PI_MAGIC, PI_MAGIC_SIZE);
	pi_buffer_put(out, &header, sizeof(header));
	return append_from(directory->fd, directory->position + entry->digest_offset,
			   entry->digest_size, out) &&
	       !out->failed &&
	       pi_hash_bytes(out->items + sizeof(header), entry->digest_size, 0) ==
		       entry->digest_checksum;
}

bool pi_directory_read_segment(const struct pi_directory *directory,
			       const struct pi_directory_entry *entry, struct pi_buffer *out)
{
	return entry->size >= sizeof(struct pi_segment_header) &&
	       append_from(directory->fd, directory->position + entry->offset, entry->size, out);
}

bool pi_directory_is_intact(const struct pi_directory *directory,
			    const struct pi_directory_entry *entry)
{
	PI_LOCAL_BUFFER(bytes);
	struct pi_segment_header segment;
	struct pi_chunk_header chunk;

	if (!pi_directory_read_segment(directory, entry, &bytes))
		return false;
	memcpy(&segment, bytes.items, sizeof(segment));

	size_t at = sizeof(segment);
	for (uint64_t chain = segment.chain; at + sizeof(chunk) <= bytes.count;
	     at += chunk.stored_size) {
		memcpy(&chunk, bytes.items + at, sizeof(chunk));
		at += sizeof(chunk);
		if (chunk.stored_size > bytes.count - at ||
		    (chain = pi_chunk_checksum(&chunk, bytes.items + at, chain)) != chunk.checksum)
			return false;
	}
	return at == bytes.count && memcmp(segment.magic, PI_MAGIC, PI_MAGIC_SIZE) == 0 &&
	       segment.version == PI_FORMAT_VERSION;
}

void pi_directory_clear(struct pi_directory *directory)
{
	free(directory->entries.items);
	*directory = (struct pi_directory){ 0 };
}
