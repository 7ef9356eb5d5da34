#include "format/segments/digester.h"

#include "format/layout.h"

static void *make_digest(void *context)
{
	struct pi_digester *digester = context;

	if (!digester->make(&digester->source, &digester->digest, &digester->entry))
		digester->digest.count = 0;
	pi_buffer_clear(&digester->source);
	return NULL;
}

/* The worker is idle. */
static void collect(struct pi_digester *digester)
{
	struct pi_directory_entry entry = digester->entry;
	size_t header = sizeof(struct pi_segment_header);

	if (digester->digest.count > header && !digester->digest.failed) {
		const uint8_t *bytes = digester->digest.items + header;

		entry.digest_offset = digester->waiting.count;
		entry.digest_size = digester->digest.count - header;
		entry.digest_checksum = pi_hash_bytes(bytes, entry.digest_size, 0);
		if (!memmem(bytes, entry.digest_size, PI_MAGIC, PI_MAGIC_SIZE) &&
		    pi_vector_push(&digester->entries, entry))
			pi_buffer_put(&digester->waiting, bytes, entry.digest_size);
	}
	pi_buffer_clear(&digester->digest);
}

void pi_digester_wait(struct pi_digester *digester)
{
	pi_worker_finish(&digester->worker);
	collect(digester);
}

void pi_digester_end_segment(struct pi_digester *digester, bool wanted, uint64_t end,
			     uint64_t chain)
{
	struct pi_buffer *segment = &digester->segment;

	/* Recording comes first, so a worker that is behind loses a segment. */
	if (wanted && segment->count > 0 && !segment->failed &&
	    pi_worker_is_idle(&digester->worker)) {
		collect(digester);
		digester->entry = (struct pi_directory_entry){ .offset = end - segment->count,
							       .size = segment->count,
							       .chain = chain };
		PI_SWAP(*segment, digester->source);
		pi_worker_start(&digester->worker, make_digest, digester);
	}
	pi_buffer_clear(segment);
}

void pi_digester_pad(struct pi_digester *digester, struct pi_buffer *chunk, uint64_t offset)
{
	if (pi_worker_is_idle(&digester->worker))
		collect(digester);
	for (; digester->placed < digester->entries.count; digester->placed++)
		digester->entries.items[digester->placed].digest_offset += offset + chunk->count;
	if (digester->waiting.count > 0)
		pi_buffer_put(chunk, digester->waiting.items, digester->waiting.count);
	pi_buffer_clear(&digester->waiting);
	if (!digester->ends_file || digester->entries.count == 0)
		return;

	size_t size = digester->entries.count * sizeof(*digester->entries.items);
	struct pi_directory_footer footer = { .count = digester->entries.count,
					      .recording_size = offset + chunk->count + size +
								sizeof(footer) };
	footer.checksum = pi_hash_bytes(digester->entries.items, size, footer.recording_size);
	memcpy(footer.magic, PI_DIRECTORY_MAGIC, sizeof(footer.magic));
	pi_buffer_put(chunk, digester->entries.items, size);
	pi_buffer_put(chunk, &footer, sizeof(footer));
}

void pi_digester_clear(struct pi_digester *digester)
{
	pi_digester_wait(digester);
	pi_buffer_clear(&digester->segment);
	pi_buffer_clear(&digester->waiting);
	free(digester->entries.items);
	*digester = (struct pi_digester){ .make = digester->make };
}
